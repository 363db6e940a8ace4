package main

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"math/big"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func block(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

func file(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

var (
	key  = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	der  = must(x509.CreateCertificate(rand.Reader, &x509.Certificate{SerialNumber: big.NewInt(0x7f0102)}, &x509.Certificate{}, key.Public(), key))
	cert = block("CERTIFICATE", der)

	negativeSerial = block("CERTIFICATE", bytes.Replace(der, []byte{0x7f, 1, 2}, []byte{0xff, 1, 2}, 1))
)

func TestARootWithANegativeSerialNumberIsPublishedWithTheRest(t *testing.T) {
	want := cert + negativeSerial + cert
	if got, err := readBundle(file(t, want)); err != nil || string(got) != want {
		t.Errorf("got %v and:\n%s", err, got)
	}
}

func TestCertificatesAreReadHoweverTheFileWasSaved(t *testing.T) {
	two := cert + cert
	for name, content := range map[string]string{
		"plain":                             two,
		"CRLF":                              strings.ReplaceAll(two, "\n", "\r\n"),
		"CR":                                strings.ReplaceAll(two, "\n", "\r"),
		"two marked files, joined":          "\ufeff" + cert + "\ufeff" + cert,
		"UTF-16":                            must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(two)),
		"indented, as in YAML":              "  " + strings.ReplaceAll(two, "\n", " \n  "),
		"joined with no line break":         strings.TrimSpace(cert) + strings.TrimSpace(cert),
		"with text and a key":               "# Soci\xe9t\xe9\n" + cert + block("EC PARAMETERS", []byte{6}) + block("EC PRIVATE KEY", der) + "subject=CN=x\n" + cert + "the end\n",
		"one more, commented out":           cert + "#" + strings.ReplaceAll(cert, "\n", "\n#") + "\n" + cert,
		"one more, with # before its BEGIN": cert + "#" + cert + cert,
		"padded to the limit":               two + strings.Repeat("\n", maxPEMBytes-len(two)),
	} {
		if got, err := readBundle(file(t, content)); err != nil || string(got) != two {
			t.Errorf("%s: got %v and:\n%s", name, err, got)
		}
	}
}

func TestNoPartOfABadFileIsUsedAndItsFaultIsNamed(t *testing.T) {
	const damaged = "ca.pem is damaged or cut short: want whole PEM blocks"
	lines := strings.SplitAfter(cert, "\n")
	faults := map[string]string{
		"":                                       "ca.pem: no PEM block of type CERTIFICATE",
		string(der):                              "ca.pem: no PEM block of type CERTIFICATE",
		block("PRIVATE KEY", der):                "ca.pem: no PEM block of type CERTIFICATE",
		cert + block("PKCS7", der):               `ca.pem: block 2 is of type "PKCS7": want PEM blocks of type CERTIFICATE`,
		block("TRUSTED CERTIFICATE", der) + cert: `block 1 is of type "TRUSTED CERTIFICATE"`,
		cert + lines[0] + lines[1] + strings.Join(lines[3:], ""):            "ca.pem: block 2 is damaged",
		strings.Replace(cert, "\n", "\n!", 1) + cert:                        damaged,
		strings.Join(lines[1:], "") + cert:                                  damaged,
		cert + strings.Repeat("\n", maxPEMBytes):                            "ca.pem is larger than the limit of 1 MiB",
		negativeSerial:                                                      "that the API server can use",
		cert + block("CERTIFICATE", must(x509.MarshalPKCS8PrivateKey(key))): "ca.pem: block 2 is damaged",
	}
	for n := 1; n < len(cert)-1; n++ {
		faults[cert+cert[:n]] = damaged
	}
	for content, want := range faults {
		if got, err := readBundle(file(t, content)); got != nil || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q, for:\n%.2000q", err, want, content)
		}
	}
}

// FuzzNoCertificateIsLostInSilence puts any text between two certificates. The file must be refused, or give
// both of them and nothing but certificates.
func FuzzNoCertificateIsLostInSilence(f *testing.F) {
	for _, text := range []string{"", "# a comment", "\ufeff", cert, cert[:40], cert[40:], block("EC PRIVATE KEY", der), "-----BEGIN CERTIFICATE-----\na: b"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		bundle, err := readBundle(file(t, cert+text+"\n"+cert))
		if err != nil {
			return
		}
		got := string(bundle)
		if !strings.HasPrefix(got, cert) || !strings.HasSuffix(got[len(cert):], cert) || strings.Count(got, "-----BEGIN") != strings.Count(got, "-----BEGIN CERTIFICATE-----") {
			t.Fatalf("got:\n%s", got)
		}
	})
}
