package clustermanager

import (
	"encoding/json"
	"unicode/utf8"
)

type configFields Config

// configJSON keeps paths whole. A JSON string must be UTF-8 and a path need not be, so one
// that is not goes in RawPaths too, under its place in [Config.paths].
type configJSON struct {
	*configFields
	RawPaths map[int][]byte `json:",omitempty"`
}

func (c *Config) paths() []*string {
	paths := []*string{&c.Profile, &c.Program, &c.WorkDir}
	for _, list := range [][]string{c.Files, c.Archives} {
		for i := range list {
			paths = append(paths, &list[i])
		}
	}
	return paths
}

// MarshalJSON keeps every byte of the paths.
func (c *Config) MarshalJSON() ([]byte, error) {
	encoded := configJSON{(*configFields)(c), map[int][]byte{}}
	for i, path := range c.paths() {
		if !utf8.ValidString(*path) {
			encoded.RawPaths[i] = []byte(*path)
		}
	}
	return json.Marshal(encoded)
}

// UnmarshalJSON reverses [Config.MarshalJSON].
func (c *Config) UnmarshalJSON(data []byte) error {
	decoded := configJSON{configFields: (*configFields)(c)}
	if err := json.Unmarshal(data, &decoded); err != nil {
		return err
	}
	for i, path := range c.paths() {
		if raw, ok := decoded.RawPaths[i]; ok {
			*path = string(raw)
		}
	}
	return nil
}
