package main

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxPEMBytes = 1 << 20 // the most that a Secret can hold

// readBundle returns all the certificates in a file as plain PEM, or an error.
func readBundle(path string) ([]byte, error) {
	blocks, err := readPEM(path)
	if err != nil {
		return nil, err
	}
	var bundle []byte
	for i, block := range blocks {
		switch {
		case isKey(block):
		case block.Type != "CERTIFICATE":
			return nil, fmt.Errorf("%s: block %d is of type %.40q: want PEM blocks of type CERTIFICATE", path, i+1, block.Type)
		case !isCertificate(block.Bytes):
			return nil, fmt.Errorf("%s: block %d is damaged: want a whole X.509 certificate", path, i+1)
		default:
			bundle = append(bundle, pem.EncodeToMemory(&pem.Block{Type: block.Type, Bytes: block.Bytes})...)
		}
	}
	if !x509.NewCertPool().AppendCertsFromPEM(bundle) {
		return nil, fmt.Errorf("%s: no PEM block of type CERTIFICATE that the API server can use", path)
	}
	return bundle, nil
}

// isCertificate checks only the outer structure. Package x509 refuses some roots that
// OpenSSL accepts, such as one with a negative serial number. The API server passes
// over those, and trusts the rest.
func isCertificate(der []byte) bool {
	var cert struct {
		Body      asn1.RawValue
		Algorithm pkix.AlgorithmIdentifier
		Signature asn1.BitString
	}
	rest, err := asn1.Unmarshal(der, &cert)
	return err == nil && len(rest) == 0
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
