package main

import (
	"crypto"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/client-go/util/keyutil"
)

const maxPEMBytes = 1 << 20 // the most that a Secret can hold

// readCertificates returns all the certificates in a file, or an error.
func readCertificates(path string) ([]*x509.Certificate, error) {
	blocks, err := readPEM(path)
	if err != nil {
		return nil, err
	}
	var certs []*x509.Certificate
	for i, block := range blocks {
		if isKey(block) {
			continue
		}
		if block.Type != "CERTIFICATE" {
			return nil, fmt.Errorf("%s: block %d is of type %.40q: want PEM blocks of type CERTIFICATE", path, i+1, block.Type)
		}
		cert, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, fmt.Errorf("%s: block %d: %w", path, i+1, err)
		}
		certs = append(certs, cert)
	}
	if len(certs) == 0 {
		return nil, fmt.Errorf("%s: no PEM block of type CERTIFICATE", path)
	}
	return certs, nil
}

// readKey returns the one private key in a file.
func readKey(path string) (crypto.Signer, error) {
	blocks, err := readPEM(path)
	if err != nil {
		return nil, err
	}
	var keys []crypto.Signer
	for _, block := range blocks {
		key, _ := keyutil.ParsePrivateKeyPEM(pem.EncodeToMemory(block)) // A block that is not a key is skipped.
		if signer, ok := key.(crypto.Signer); ok {
			keys = append(keys, signer)
		}
	}
	if len(keys) != 1 {
		return nil, fmt.Errorf("%s has %d usable keys: want one RSA, ECDSA or Ed25519 key, as a PEM PRIVATE KEY that is not encrypted", path, len(keys))
	}
	return keys[0], nil
}

// readPEM returns a file's blocks, less those that are commented out with #.
// A damaged block is an error, where pem.Decode alone would pass over it.
func readPEM(path string) ([]*pem.Block, error) {
	const begin, end = "-----BEGIN", "-----END"
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	damaged := fmt.Errorf("%s is damaged or cut short: want whole PEM blocks, each from a BEGIN line to an END line", path)
	lines := strings.FieldsFunc(text, func(r rune) bool { return r == '\n' || r == '\r' })
	if strings.Count(text, end) > strings.Count(text, begin) || len(lines) > 0 && strings.HasPrefix(begin, lines[len(lines)-1]) {
		return nil, damaged // The file starts within a block, or stops within a BEGIN line.
	}
	for i, line := range lines {
		lines[i] = strings.TrimSpace(line)
	}
	lines = slices.DeleteFunc(lines, func(line string) bool { return strings.HasPrefix(line, "#") })

	var blocks []*pem.Block
	for _, part := range strings.Split(strings.Join(lines, "\n"), begin)[1:] {
		block, _ := pem.Decode([]byte(begin + part))
		if block == nil {
			return nil, damaged
		}
		blocks = append(blocks, block)
	}
	return blocks, nil
}

func readText(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxPEMBytes+1))
	if len(text) > maxPEMBytes {
		return "", fmt.Errorf("%s is larger than the limit of %d MiB", path, maxPEMBytes>>20)
	}
	return string(text), err
}

// isKey reports whether a block belongs to a private key, which may share a file with certificates.
func isKey(block *pem.Block) bool {
	return strings.HasSuffix(block.Type, "PRIVATE KEY") || block.Type == "EC PARAMETERS"
}
