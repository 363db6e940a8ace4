package queue

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// An Object is what a queue needs of an object. A handler whose function takes an Object may be
// given only the metadata, which saves decoding the rest. So do not assert its type: to get the
// whole object, take a metav1.Object or the object's own type.
type Object interface{ metav1.Object }
