package main

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq"
	"github.com/reconq/reconq/informer"
)

// checkNode fails unless the name is that of the data plane's node. Under any other
// name the agent would see none of the enrolled Pods, and would take them all out.
func checkNode(ctx context.Context, client *informer.Client, name string, plane dataPlane) error {
	node, err := informer.NewWriter[*corev1.Node](client).GetLive(ctx, types.NamespacedName{Name: name})
	if err != nil {
		return err
	}
	if node == nil {
		return reconq.FlagErrorf("-node: no Node is named %q", name)
	}
	enrolled, err := plane.List(ctx)
	if err != nil {
		return err
	}
	pods := informer.NewWriter[*corev1.Pod](client)
	for key, e := range enrolled {
		pod, err := pods.GetLive(ctx, key)
		switch {
		case err != nil:
			return err
		case pod == nil || pod.UID != e.UID: // The enrolled Pod has gone, so its node is not known.
		case pod.Spec.NodeName != name:
			return reconq.FlagErrorf("-node is %q, but the enrolled Pod %s is on %q", name, key, pod.Spec.NodeName)
		default:
			return nil
		}
	}
	return nil
}
