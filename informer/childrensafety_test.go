package informer_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/queue"
)

// A vault is a controller that gives each ConfigMap a Secret with a generated password, and a ServiceAccount.
type vault struct {
	*world
	usesFetch bool          // It reads with Fetch, and not with Get.
	pause     time.Duration // between its read and its Ensure
	generated atomic.Int32
	stop      func()
}

func (v *vault) start(opts ...queue.Option) {
	v.reconnect()
	owners := watch(v.world, filter{})
	secrets, accounts := informer.NewChildren[*corev1.Secret](v.client, "tests"), informer.NewChildren[*corev1.ServiceAccount](v.client, "tests")
	q := queue.New("q", queue.WithReconciler(func(ctx context.Context, k types.NamespacedName) error {
		owner, err := owners.Get(k)
		if owner == nil {
			return err
		}
		password, err := v.passwordOf(ctx, secrets, owner)
		if err != nil {
			return err
		}
		time.Sleep(v.pause)
		name := metav1.ObjectMeta{Name: k.Name}
		return errors.Join(
			errorOf(secrets.Ensure(ctx, owner, &corev1.Secret{ObjectMeta: name, Data: map[string][]byte{"password": password, "v": []byte(owner.Data["v"])}})),
			errorOf(accounts.Ensure(ctx, owner, &corev1.ServiceAccount{ObjectMeta: name})))
	}), opts...)
	owners.AddEventHandler(handler.ObjectHandler(q.AddObject))
	result, cancel := v.launch(q)
	v.stop = func() {
		cancel()
		v.ok(<-result)
	}
}

func (v *vault) passwordOf(ctx context.Context, secrets *informer.Children[*corev1.Secret], owner configMap) ([]byte, error) {
	var secret *corev1.Secret
	var err error
	if v.usesFetch {
		var all []*corev1.Secret
		if all, err = secrets.Fetch(ctx, owner); len(all) > 0 {
			secret = all[0]
		}
	} else {
		secret, err = secrets.Get(ctx, owner, owner.Name)
	}
	if secret != nil {
		return secret.Data["password"], nil
	}
	return fmt.Append(nil, "generated-", v.generated.Add(1)), err
}

func (v *vault) storedPassword(name string) string {
	secret, err := v.kube.CoreV1().Secrets("ns").Get(context.Background(), name, metav1.GetOptions{})
	if err != nil {
		return ""
	}
	return string(secret.Data["password"])
}

func (v *vault) editSecret(name, patch string) {
	_, err := v.kube.CoreV1().Secrets("ns").Patch(v.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{FieldManager: "stranger"})
	v.equal(err == nil || apierrors.IsNotFound(err), true)
}

func TestAStoredPasswordSurvivesTheFirstRunAndCostsNoAttempt(t *testing.T) {
	for name, c := range map[string]struct {
		labels     map[string]string
		controlled bool
	}{
		"made by an earlier controller": {controlled: true},
		"restored without its owner":    {labels: map[string]string{managedBy: "tests"}},
	} {
		for _, usesFetch := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " Fetch ", usesFetch), func(t *testing.T) {
				inOneMode(t, func(w *world) {
					secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "a", Labels: c.labels}, Data: map[string][]byte{"password": []byte("precious")}}
					if owner := w.put("a", "1"); c.controlled {
						secret.OwnerReferences = controllerRef(owner)
					}
					must(w.kube.CoreV1().Secrets("ns").Create(w.Context(), secret, metav1.CreateOptions{FieldManager: "manager"}))
					v := &vault{world: w, usesFetch: usesFetch}
					v.start(queue.WithMaxAttempts(1))
					time.Sleep(time.Minute)
					stored := must(w.kube.CoreV1().Secrets("ns").Get(w.Context(), "a", metav1.GetOptions{}))
					w.equal(stored.Data, map[string][]byte{"password": []byte("precious"), "v": []byte("1")})
					w.equal(w.log.text(), "")
				})
			})
		}
	}
}

// loseReplies makes each write land, and then fail if lose says so.
func (w *world) loseReplies(lose func(*http.Request) bool) {
	w.setIntercept(func(req *http.Request, send sender) (*http.Response, error) {
		resp, err := send()
		if err == nil && isWrite(req) && lose(req) {
			resp.Body.Close()
			return nil, errors.New("the reply was lost")
		}
		return resp, err
	})
}

func TestAChildWhoseCreateWasNeverAnsweredKeepsItsPasswordAndComesBack(t *testing.T) {
	inOneMode(t, func(w *world) {
		v := &vault{world: w}
		v.start()
		release, writes := w.HoldWatches("secrets"), 0
		w.loseReplies(func(*http.Request) bool { writes++; return writes == 1 })
		w.put("a", "1")
		time.Sleep(time.Minute)
		w.equal(v.storedPassword("a"), "generated-1")

		w.ok(w.kube.CoreV1().Secrets("ns").Delete(w.Context(), "a", metav1.DeleteOptions{}))
		w.ExpireWatches("secrets")
		release()
		time.Sleep(time.Minute)
		w.equal(v.storedPassword("a") != "", true)
	})
}

func TestEnsureAcceptsTheRunsOwnChangesAndANewReadAfterAConflict(t *testing.T) {
	inOneMode(t, func(w *world) {
		owner, maps, children := w.put("owner", ""), watch(w, filter{}), informer.NewChildren[configMap](w.client, "tests")
		ensure := func(ctx context.Context, value string) error {
			return errorOf(children.Ensure(ctx, owner, newMap("a", value)))
		}
		w.inARun(func(ctx context.Context) {
			w.equal(show(children.Get(ctx, owner, "a")), "absent")
			w.equal([]error{ensure(ctx, "1"), ensure(ctx, "2")}, []error{nil, nil})
			must(maps.Modify(ctx, must(children.Get(ctx, owner, "a")), func(cm configMap) { cm.Data["mine"] = "x" }))
			w.equal(ensure(ctx, "3"), nil)

			w.editMap("a", `{"data": {"v": "theirs"}}`)
			w.conflict(ensure(ctx, "4"))
			w.conflict(ensure(ctx, "4"))
			w.equal(show(children.Get(ctx, owner, "a")), "a=theirs")
			w.equal(ensure(ctx, "4"), nil)
			w.equal(show(children.Get(ctx, w.put("other", ""), "a")), "absent")
		})
		w.equal(w.liveMap("a").Data, map[string]string{"v": "4", "mine": "x"})
	})
}

func TestNoFaultReplacesAPasswordOrLosesAChild(t *testing.T) {
	t.Parallel()
	for seed := range uint64(60) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { inOneMode(t, func(w *world) { disturbAVault(w, seed) }) })
	}
}

func disturbAVault(w *world, seed uint64) {
	random, names := rand.New(rand.NewPCG(seed, 0)), []string{"a", "b", "c"}
	v := &vault{world: w, usesFetch: seed%2 == 0, pause: time.Duration(random.IntN(3)) * 100 * time.Millisecond}

	var mu sync.Mutex
	first, toLose := map[string]string{}, 0
	checkPasswords := func() {
		for _, name := range names {
			if now := v.storedPassword(name); first[name] == "" {
				first[name] = now
			} else if now != first[name] {
				w.Errorf("the password of %s was %s, and is %s", name, first[name], now)
			}
		}
	}
	w.loseReplies(func(*http.Request) bool {
		mu.Lock()
		defer mu.Unlock()
		checkPasswords()
		toLose--
		return toLose >= 0
	})

	v.start()
	release := func() {}
	for step := range 40 {
		name := names[random.IntN(len(names))]
		switch random.IntN(10) {
		case 0, 1:
			w.put(name, fmt.Sprint(step))
		case 2:
			mu.Lock()
			toLose = 1 + random.IntN(3)
			mu.Unlock()
		case 3:
			release()
			release = w.HoldWatches("secrets", "serviceaccounts")
		case 4:
			release()
		case 5:
			w.ExpireWatches()
		case 6:
			v.stop()
			v.start()
		case 7, 8:
			lost := []string{`"labels": null`, `"annotations": null`, `"managedFields": [{}]`, `"labels": null, "annotations": null, "managedFields": [{}]`}
			v.editSecret(name, `{"metadata": {`+lost[random.IntN(len(lost))]+`}}`)
		case 9:
			_ = w.kube.CoreV1().ServiceAccounts("ns").Delete(w.Context(), name, metav1.DeleteOptions{}) // It may not exist yet.
		}
		time.Sleep(time.Duration(random.IntN(4)) * 70 * time.Millisecond)
	}
	release()
	time.Sleep(time.Hour)
	v.stop()

	checkPasswords()
	for _, owner := range must(w.kube.CoreV1().ConfigMaps("ns").List(w.Context(), metav1.ListOptions{})).Items {
		secret := must(w.kube.CoreV1().Secrets("ns").Get(w.Context(), owner.Name, metav1.GetOptions{}))
		w.equal([]string{string(secret.Data["v"]), secret.Labels[managedBy]}, []string{owner.Data["v"], "tests"})
		w.ok(errorOf(w.kube.CoreV1().ServiceAccounts("ns").Get(w.Context(), owner.Name, metav1.GetOptions{})))
	}
}
