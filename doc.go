// Package reconq is a library for Kubernetes controllers, in which the obvious
// short controller is also the correct one. This package makes a whole program of one.
//
// A controller watches objects, turns their changes into keys, and reconciles
// one key at a time:
//
//	API server -> informer -> handler -> queue -> Reconcile -> informer (writes) -> API server
//
// In code:
//
//	func main() { reconq.Main("marker", setup) }
//
//	func setup(app *reconq.App) error {
//		pods := informer.New[*corev1.Pod](app.Client)
//		q := queue.New("pods", queue.WithReconciler(func(ctx context.Context, key types.NamespacedName) error {
//			pod, err := pods.Get(key)
//			if pod == nil {
//				return err // nil if it was deleted
//			}
//			_, err = pods.Modify(ctx, pod, func(pod *corev1.Pod) {
//				metav1.SetMetaDataLabel(&pod.ObjectMeta, "seen", "true")
//			})
//			return err // an error is retried, with backoff
//		}))
//		pods.AddEventHandler(handler.ObjectHandler(q.AddObject))
//		app.Add(q)
//		return nil
//	}
//
// [Main] adds the flags, signals, leader election, metrics and probes, and [Run] runs the
// same setup without them. Constructors start nothing and send no request. Once setup has
// returned, the caches are filled and then the queues start. Logs go to klog, or to the
// logger of Run's context.
//
// # Packages
//
// Informers and queues are each usable alone, without this package, beside
// client-go or controller-runtime.
//
//   - [github.com/reconq/reconq/informer]: typed, filtered caches that show their
//     own client's writes at once, and safe ways to write.
//   - [github.com/reconq/reconq/handler]: from an informer's events to a queue's keys.
//   - [github.com/reconq/reconq/queue]: workers, retries, timers, priority and fairness.
//   - [github.com/reconq/reconq/queue/lease]: leader election with a warm standby.
//   - [github.com/reconq/reconq/queue/monitor]: metrics, probes, and a page that
//     says why a key ran and why it is stuck.
//   - [github.com/reconq/reconq/informer/informertest]: an in-process cluster for tests.
//   - [github.com/reconq/reconq/informer/bridge], a module of its own: these caches under
//     controller-runtime.
//
// The examples folder holds complete controllers, and docs holds the manual.
package reconq
