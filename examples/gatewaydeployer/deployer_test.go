package main

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/informer/informertest"
)

func TestTheFinalizerComesFirstAndARestartWritesNothing(t *testing.T) {
	test(t, func(r rig) {
		stop := r.start()
		r.expect(deployed)
		if first := r.TakeWrites()[0]; first != "patch gateways shop/edge" {
			r.t.Errorf("the first write is %q", first)
		}
		gw, deployment := r.gateway(), r.deployment()
		if !slices.Contains(gw.Finalizers, finalizer) || !metav1.IsControlledBy(deployment, gw) {
			r.t.Errorf("finalizers %v, owners %v", gw.Finalizers, deployment.OwnerReferences)
		}

		stop()
		time.Sleep(time.Hour)
		r.start()
		r.expect(deployed)
		if writes := r.TakeWrites(); len(writes) > 0 {
			r.t.Errorf("a restart wrote: %q", writes)
		}
	})
}

func TestReadyFollowsTheRolloutOfEachGeneration(t *testing.T) {
	testDeployed(t, func(r rig) {
		must(0, r.rollOut(r.t.Context()))
		r.expect("generation 1 is Applied and Ready; ServiceAccount; Deployment of proxy:1; Service on 80, 443")
		r.patchGateway(`{"spec": {"image": "proxy:2", "ports": [8080]}}`)
		r.expect("generation 2 is Applied; ServiceAccount; Deployment of proxy:2; Service on 8080")
		must(0, r.rollOut(r.t.Context()))
		r.expect("generation 2 is Applied and Ready; ServiceAccount; Deployment of proxy:2; Service on 8080")
		if c := r.condition(ready); c.ObservedGeneration != 2 {
			r.t.Errorf("Ready: %+v", c)
		}
	})
}

func TestDriftIsRepaired(t *testing.T) {
	for what, drift := range map[string]func(rig){
		"an image":   func(r rig) { must(0, r.setImage(r.t.Context(), "rogue")) },
		"replicas":   func(r rig) { r.patchDeployment(`{"spec": {"replicas": 9}}`) },
		"the labels": func(r rig) { r.patchDeployment(`{"metadata": {"labels": null}}`) },
		"the owner":  func(r rig) { r.patchDeployment(`{"metadata": {"ownerReferences": null}}`) },
		"a port's number": func(r rig) {
			r.patchService(`{"spec": {"ports": [{"name": "tcp-80", "protocol": "TCP", "port": 81}]}}`)
		},
		"the finalizer": func(r rig) { r.patchGateway(`{"metadata": {"finalizers": null}}`) },
		"a deleted account": func(r rig) {
			must(0, r.CoreV1().ServiceAccounts("shop").Delete(r.t.Context(), "edge", metav1.DeleteOptions{}))
		},
	} {
		t.Run(what, func(t *testing.T) {
			testDeployed(t, func(r rig) {
				drift(r)
				r.expect(deployed)
				gw, d := r.gateway(), r.deployment()
				if *d.Spec.Replicas != 2 || d.Labels["app.kubernetes.io/managed-by"] != name || !metav1.IsControlledBy(d, gw) || len(gw.Finalizers) != 1 {
					r.t.Errorf("finalizers %v, Deployment %+v", gw.Finalizers, d)
				}
			})
		})
	}
}

func TestWhatTheGatewayLeavesOutBelongsToOthers(t *testing.T) {
	testDeployed(t, func(r rig) {
		r.patchGateway(`{"spec": {"replicas": null}}`)
		r.Settle()
		r.patchDeployment(`{"metadata": {"labels": {"team": "a"}}, "spec": {"replicas": 9}}`)
		r.Settle()
		if d := r.deployment(); *d.Spec.Replicas != 9 || d.Labels["team"] != "a" {
			r.t.Errorf("%d replicas, labels %v", *d.Spec.Replicas, d.Labels)
		}
	})
}

func TestWhatIsNoLongerWantedIsPruned(t *testing.T) {
	testDeployed(t, func(r rig) {
		r.patchGateway(`{"spec": {"ports": null, "serviceAccountName": "shared"}}`)
		r.expect("generation 2 is Applied; Deployment of proxy:1")
		if account := r.deployment().Spec.Template.Spec.ServiceAccountName; account != "shared" {
			r.t.Errorf("the Pods run as %q", account)
		}
	})
}

func TestAStrangersObjectIsReportedAndNeitherSeizedNorDeleted(t *testing.T) {
	theirs := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "edge"},
		Spec:       corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 22}}},
	}
	test(t, func(r rig) {
		r.start()
		time.Sleep(time.Minute)
		r.expectNow("generation 1 is not Applied; ServiceAccount; Deployment of proxy:1; Service on 22")
		if c := r.condition(applied); c.Message != `ensuring services "shop/edge": it exists, and is not a child of Gateway edge` {
			r.t.Errorf("Applied: %+v", c)
		}
		r.patchGateway(`{"spec": {"ports": null}}`)
		r.expect("generation 2 is Applied; ServiceAccount; Deployment of proxy:1; Service on 22")
		must(0, r.gateways.Delete(r.t.Context(), newGateway()))
		r.expect("Service on 22")
	}, theirs)
}

func TestAStrangersObjectIsSafeBehindALaggingCache(t *testing.T) {
	testDeployed(t, func(r rig) {
		r.HoldWatches("services")
		r.patchService(`{"metadata": {"labels": null, "ownerReferences": null}, "spec": {"type": "NodePort"}}`)
		r.patchGateway(`{"spec": {"ports": [8080]}}`)
		time.Sleep(time.Second)
		service := must(r.CoreV1().Services("shop").Get(r.t.Context(), "edge", metav1.GetOptions{}))
		if service.Spec.Type != corev1.ServiceTypeNodePort || len(service.OwnerReferences) > 0 {
			r.t.Errorf("the Service was seized: %+v", service)
		}
		if c := r.condition(applied); !strings.Contains(c.Message, "is not a child") {
			r.t.Errorf("Applied: %+v", c)
		}
	})
}

func TestAFailureIsReportedAndRetried(t *testing.T) {
	test(t, func(r rig) {
		lift := r.Fail(informertest.Fault{Verb: "patch", Resource: "deployments", Err: errors.New("the line is down")})
		r.start()
		time.Sleep(time.Minute)
		r.expectNow("generation 1 is not Applied; ServiceAccount")
		if c := r.condition(applied); !strings.Contains(c.Message, "the line is down") {
			r.t.Errorf("Applied: %+v", c)
		}
		lift()
		r.expect(deployed)
	})
}

func TestAnIgnoredGatewayGetsNoWritesUntilTheAnnotationGoes(t *testing.T) {
	testDeployed(t, func(r rig) {
		r.patchGateway(`{"metadata": {"annotations": {"` + ignoreAnnotation + `": "true"}}, "spec": {"ports": null}}`)
		r.Settle()
		must(0, r.setImage(r.t.Context(), "debug"))
		r.Settle()
		if writes := r.TakeWrites(); len(writes) != 2 {
			r.t.Errorf("writes beyond the test's two: %q", writes)
		}
		r.patchGateway(`{"metadata": {"annotations": null}}`)
		r.expect("generation 2 is Applied; ServiceAccount; Deployment of proxy:1")
	})
}

func TestThePodsOutlastTheServiceEvenOfAnIgnoredGateway(t *testing.T) {
	testDeployed(t, func(r rig) {
		r.patchService(`{"metadata": {"finalizers": ["example.com/load-balancer"]}}`)
		r.Settle() // A delete of the Service as it was before would be sent twice.
		r.patchGateway(`{"metadata": {"annotations": {"` + ignoreAnnotation + `": "true"}}}`)
		must(0, r.gateways.Delete(r.t.Context(), newGateway()))
		time.Sleep(time.Hour)
		r.expect(deployed)
		r.expectDeletes("delete gateways shop/edge", "delete services shop/edge")

		r.patchService(`{"metadata": {"finalizers": null}}`)
		r.expect("nothing")
		r.expectDeletes("delete deployments shop/edge", "delete serviceaccounts shop/edge")
	})
}

func TestOrphansAreKeptAndThenAdopted(t *testing.T) {
	testDeployed(t, func(r rig) {
		release := r.HoldWatches("gateways") // the operator sees orphans before it sees why
		must(0, r.gateways.Delete(r.t.Context(), newGateway(), informer.Propagation(metav1.DeletePropagationOrphan)))
		time.Sleep(time.Second)
		release()
		r.expect("ServiceAccount; Deployment of proxy:1; Service on 80, 443")
		must(0, r.create(r.t.Context()))
		r.expect(deployed)
		if d := r.deployment(); !metav1.IsControlledBy(d, r.gateway()) {
			r.t.Errorf("owners: %v", d.OwnerReferences)
		}
	})
}

func TestARelabelledGatewayMovesToAnotherShardWithItsChildren(t *testing.T) {
	test(t, func(r rig) {
		moveTo := func(shard string) {
			r.patchGateway(`{"metadata": {"labels": {"` + shardLabel + `": "` + shard + `"}}}`)
		}
		r.startShard("a")
		r.expect("generation 0 is not Applied")
		moveTo("a")
		r.expect(deployed)
		moveTo("b")
		r.Settle()
		must(0, r.setImage(r.t.Context(), "rogue"))
		r.expect(strings.Replace(deployed, "proxy:1", "rogue", 1))

		r.TakeWrites()
		r.startShard("b")
		r.expect(deployed)
		if writes := r.TakeWrites(); !slices.Equal(writes, []string{"patch deployments shop/edge"}) {
			r.t.Errorf("the new shard wrote: %q", writes)
		}
		must(0, r.gateways.Delete(r.t.Context(), newGateway()))
		r.expect("nothing")
	})
}

func TestAShardsNameCannotWidenItsSelector(t *testing.T) {
	for _, shard := range []string{"", "A", "a,b", "a.b", strings.Repeat("a", 64)} {
		if new(options).setShard(shard) == nil {
			t.Errorf("%q was accepted", shard)
		}
	}
}

func TestACopyOfAGatewaySharesNothing(t *testing.T) {
	original := newGateway()
	original.Labels, original.Status.Conditions = map[string]string{"a": "b"}, []metav1.Condition{{Type: ready}}
	c := original.DeepCopyObject().(*Gateway)
	c.Labels["a"], *c.Spec.Replicas, c.Spec.Ports[0], c.Status.Conditions[0].Type = "", 0, 0, ""
	if original.Labels["a"] == "" || *original.Spec.Replicas == 0 || original.Spec.Ports[0] == 0 || original.Status.Conditions[0].Type == "" {
		t.Errorf("the original changed: %+v", original)
	}
}
