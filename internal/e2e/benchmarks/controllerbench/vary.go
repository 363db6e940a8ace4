package main

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// vary makes a Pod that of an unrelated workload: it keeps the service account's
// volume, the tolerations and in half of the workloads the sidecar, and draws the
// rest. Replicas get equal r, and each its own. managedFields stay the template's.
func vary(pod *corev1.Pod, r, own random) {
	hash := r.text(letters, 10)
	owner := &pod.OwnerReferences[0]
	owner.Name, owner.UID = r.words("-", 2)+"-"+hash, r.uid()
	pod.GenerateName = owner.Name + "-"
	pod.Name = pod.GenerateName + own.text(letters, 5)
	pod.Labels = map[string]string{"app.kubernetes.io/name": r.words("-", 2), "pod-template-hash": hash}
	for range r.IntN(7) {
		pod.Labels[r.words("-", 1)+".example.com/"+r.words("-", 1)] = r.words("-", 2)
	}
	for range r.IntN(5) {
		pod.Annotations[r.words("-", 1)+".example.com/"+r.words("-", 2)] = r.value()
	}
	pod.Spec.ServiceAccountName = r.words("-", 2)
	pod.Spec.DeprecatedServiceAccount = pod.Spec.ServiceAccountName

	app, status, sidecars := pod.Spec.Containers[0], pod.Status.ContainerStatuses[0], r.IntN(2)
	pod.Spec.Containers, pod.Status.ContainerStatuses = pod.Spec.Containers[1:1+sidecars], pod.Status.ContainerStatuses[1:1+sidecars]
	pod.Spec.Volumes = pod.Spec.Volumes[1:]
	for range 1 + r.IntN(2) {
		c := r.container(app.DeepCopy(), &pod.Spec)
		repository, _, _ := strings.Cut(c.Image, ":")
		status.Name, status.Image, status.ImageID = c.Name, c.Image, repository+"@sha256:"+r.text(hex, 64)
		status.ContainerID = "containerd://" + own.text(hex, 64)
		pod.Spec.Containers, pod.Status.ContainerStatuses = append(pod.Spec.Containers, *c), append(pod.Status.ContainerStatuses, status)
	}
}

// container redraws c, and adds its volumes to spec.
func (r random) container(c *corev1.Container, spec *corev1.PodSpec) *corev1.Container {
	c.Name = r.words("-", 2)
	c.Image = fmt.Sprintf("%s.example.com/%s:%d.%d.%d", r.words("", 1), r.words("/", 2), r.IntN(9), r.IntN(40), r.IntN(20))
	c.Args, c.Env, c.Ports, c.VolumeMounts = nil, nil, nil, c.VolumeMounts[1:]
	for range r.IntN(7) {
		c.Args = append(c.Args, "--"+r.words("-", 2)+"="+r.value())
	}
	for range 2 + r.IntN(14) {
		env := corev1.EnvVar{Name: strings.ToUpper(r.words("_", 2))}
		if r.IntN(5) == 0 {
			env.ValueFrom = &corev1.EnvVarSource{SecretKeyRef: &corev1.SecretKeySelector{Key: r.words("", 1)}}
			env.ValueFrom.SecretKeyRef.Name = r.words("-", 2)
		} else {
			env.Value = r.value()
		}
		c.Env = append(c.Env, env)
	}
	for range 1 + r.IntN(3) {
		c.Ports = append(c.Ports, corev1.ContainerPort{Name: r.words("", 1), ContainerPort: 1024 + r.Int32N(9000), Protocol: corev1.ProtocolTCP})
	}
	for range r.IntN(4) {
		volume := corev1.Volume{Name: r.words("-", 2)}
		volume.Secret = &corev1.SecretVolumeSource{SecretName: r.words("-", 2), DefaultMode: new(int32(0o644))}
		spec.Volumes = append(spec.Volumes, volume)
		c.VolumeMounts = append(c.VolumeMounts, corev1.VolumeMount{Name: volume.Name, MountPath: "/" + r.words("/", 3)})
	}
	for _, amounts := range []corev1.ResourceList{c.Resources.Requests, c.Resources.Limits} {
		amounts["cpu"] = resource.MustParse(fmt.Sprint(10*(1+r.IntN(99)), "m"))
		amounts["memory"] = resource.MustParse(fmt.Sprint(16*(1+r.IntN(60)), "Mi"))
	}
	for _, probe := range []*corev1.Probe{c.ReadinessProbe, c.LivenessProbe} {
		probe.HTTPGet.Path, probe.HTTPGet.Port = "/"+r.words("/", 2), intstr.FromString(c.Ports[0].Name)
		probe.PeriodSeconds = 1 + r.Int32N(30)
	}
	return c
}

// words joins made-up words, of which there are too many for a dictionary to learn.
func (r random) words(separator string, count int) string {
	words := make([]string, count)
	for i := range words {
		for range 2 + r.IntN(3) {
			words[i] += r.text("bcdfghklmnprstvz", 1) + r.text("aeiou", 1)
		}
	}
	return strings.Join(words, separator)
}

// value returns a setting: a number, a word, an address or a token.
func (r random) value() string {
	switch r.IntN(4) {
	case 0:
		return fmt.Sprint(r.IntN(100_000))
	case 1:
		return r.words("", 1)
	case 2:
		return fmt.Sprintf("https://%s.svc:%d/%s", r.words(".", 2), 1024+r.IntN(9000), r.words("/", 1))
	}
	return r.text(hex, 32)
}
