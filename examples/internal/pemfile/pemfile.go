// Package pemfile reads certificates and keys from PEM files as people save them:
// in UTF-8 or UTF-16, with any line endings, indented, and with text around the
// blocks. A damaged block is an error, never skipped. Errors name the file, and
// hold none of its contents.
package pemfile

import (
	"crypto"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/client-go/util/keyutil"
)

// MaxSize is the most bytes that a file may have, and that a Secret can hold.
const MaxSize = 1 << 20

// Certificates returns the certificates in a file, of which there must be one
// or more. It ignores other blocks, such as keys.
func Certificates(path string) ([]*x509.Certificate, error) {
	blocks, err := read(path, "CERTIFICATE")
	if err != nil {
		return nil, err
	}
	certs := make([]*x509.Certificate, len(blocks))
	for i, b := range blocks {
		if certs[i], err = x509.ParseCertificate(b.Bytes); err != nil {
			return nil, fmt.Errorf("%s:%d: %s block: %w", path, b.line, b.Type, err)
		}
	}
	return certs, nil
}

// Encode returns certs as plain PEM.
func Encode(certs ...*x509.Certificate) []byte {
	var out []byte
	for _, cert := range certs {
		out = append(out, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert.Raw})...)
	}
	return out
}

// PrivateKey returns the one key in a file: RSA, ECDSA or Ed25519, unencrypted,
// as PKCS #1, PKCS #8 or SEC 1. It ignores other blocks, such as certificates.
func PrivateKey(path string) (crypto.Signer, error) {
	blocks, err := read(path, "PRIVATE KEY")
	if err != nil {
		return nil, err
	}
	if len(blocks) > 1 {
		return nil, fmt.Errorf("%s:%d: a second private key: keep only one", path, blocks[1].line)
	}
	b := blocks[0]
	if b.Type == "ENCRYPTED PRIVATE KEY" || b.Headers["DEK-Info"] != "" {
		return nil, fmt.Errorf("%s:%d: the key is encrypted: decrypt it with `openssl pkey`", path, b.line)
	}
	key, _ := keyutil.ParsePrivateKeyPEM(pem.EncodeToMemory(b.Block)) // its error adds nothing
	signer, ok := key.(crypto.Signer)
	if !ok {
		return nil, fmt.Errorf("%s:%d: the %s block is not a valid RSA, ECDSA or Ed25519 key", path, b.line, b.Type)
	}
	return signer, nil
}

type block struct {
	*pem.Block
	line int
}

// read returns the blocks whose type ends in kind, and fails if there are none.
func read(path, kind string) ([]block, error) {
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	// pem.Decode passes over what it cannot read, so it is given one block at a time.
	const begin, end = "-----BEGIN", "-----END"
	var blocks []block
	line := 1
	for i, part := range strings.Split(text, begin) {
		rest := part
		if i > 0 {
			b, after := pem.Decode([]byte(begin + part))
			if b == nil {
				return nil, fmt.Errorf("%s:%d: the PEM block is damaged or cut short", path, line)
			}
			if strings.HasSuffix(b.Type, kind) {
				blocks = append(blocks, block{b, line})
			}
			rest = string(after)
		}
		line += strings.Count(part, "\n")
		if _, after, stray := strings.Cut(rest, end); stray {
			return nil, fmt.Errorf("%s:%d: an END line has no BEGIN line", path, line-strings.Count(after, "\n"))
		}
	}
	if len(blocks) == 0 {
		return nil, fmt.Errorf("%s: no PEM block of type %s", path, kind)
	}
	return blocks, nil
}

// readText returns a file's text, with plain line endings and no space around lines.
func readText(path string) (string, error) {
	if path == "" {
		return "", errors.New("no file is named")
	}
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, MaxSize+1))
	if err != nil {
		return "", err
	}
	if len(data) > MaxSize {
		return "", fmt.Errorf("%s: larger than the limit of %d MiB", path, MaxSize>>20)
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	lines := strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)), "\n")
	for i, line := range lines {
		lines[i] = strings.TrimSpace(line)
	}
	return strings.Join(lines, "\n"), nil
}
