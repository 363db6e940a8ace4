package apiserver

import (
	"crypto/sha256"
	"fmt"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/uuid"
)

// suffixLength is how many characters a generated name has after its prefix.
const suffixLength = 5

// identities make UIDs and the suffixes of generated names. If repeatable is set, each value depends only on
// the object that it is for, and on how many values have been made for that object before.
type identities struct {
	repeatable bool

	mu   sync.Mutex
	made map[string]int
}

// uid returns a new UID for an object that has its kind and name.
func (ids *identities) uid(obj *object) types.UID {
	if !ids.repeatable {
		return uuid.NewUUID()
	}
	b := ids.next(fmt.Sprint(obj.GroupVersionKind().GroupKind(), keyOf(obj)))
	return types.UID(fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:16]))
}

// suffix returns a new end for the name of an object that has a generateName.
func (ids *identities) suffix(obj *object) string {
	if !ids.repeatable {
		return rand.String(suffixLength)
	}
	b := ids.next(fmt.Sprint(obj.GroupVersionKind().GroupKind(), " ", obj.GetNamespace(), " ", obj.GetGenerateName()))
	return rand.SafeEncodeString(fmt.Sprintf("%x", b))[:suffixLength]
}

func (ids *identities) next(purpose string) [sha256.Size]byte {
	ids.mu.Lock()
	defer ids.mu.Unlock()
	if ids.made == nil {
		ids.made = map[string]int{}
	}
	ids.made[purpose]++
	return sha256.Sum256(fmt.Append(nil, purpose, " ", ids.made[purpose]))
}
