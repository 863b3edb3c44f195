// Package hadoopconf reads Hadoop's configuration files, and writes those by which a Hadoop
// client finds a Bobbin cluster.
package hadoopconf

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxBytes bounds a file that is read.
const MaxBytes = 4 << 20

// Property is one setting.
type Property struct {
	Name  string `xml:"name"`
	Value string `xml:"value"`
}

type document struct {
	XMLName    xml.Name   `xml:"configuration"`
	Properties []Property `xml:"property"`
	Includes   []struct{} `xml:"include"`
}

// Read returns a file's properties, in order. Values keep their spaces, which matter in access lists.
func Read(from io.Reader) ([]Property, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(from, unicode.BOMOverride(transform.Nop)), MaxBytes+1))
	if err != nil {
		return nil, err
	} else if len(text) > MaxBytes {
		return nil, fmt.Errorf("it is larger than the limit of %d MiB", MaxBytes>>20)
	}
	decoder := xml.NewDecoder(bytes.NewReader(text))
	decoder.CharsetReader = func(name string, rest io.Reader) (io.Reader, error) {
		encoding, err := htmlindex.Get(name)
		if err != nil || strings.HasPrefix(strings.ToLower(name), "utf") { // Its byte-order mark has been obeyed.
			return rest, err
		}
		return encoding.NewDecoder().Reader(rest), nil
	}
	var file document
	switch err := decoder.Decode(&file); {
	case errors.Is(err, io.EOF):
		return nil, errors.New("it holds no <configuration>")
	case err != nil:
		return nil, err
	case len(file.Includes) > 0:
		return nil, errors.New("it includes other files: join them first, as `xmllint --xinclude` does")
	}
	for i := range file.Properties {
		file.Properties[i].Name = strings.TrimSpace(file.Properties[i].Name)
	}
	return file.Properties, nil
}

// Encode is the inverse of Read.
func Encode(properties []Property) string {
	text, _ := xml.MarshalIndent(document{Properties: properties}, "", "  ") // Any text can be encoded.
	return xml.Header + "<!-- " + mark + " -->\n" + string(text) + "\n"
}
