package clustermanager

import (
	"context"

	"github.com/bobbin-cluster/bobbin/internal/ondisk"
)

// Keeper holds an application's checkpoint, which outlives its attempts. Its methods are
// called off the loop, and may block.
type Keeper interface {
	// Checkpoint returns what was last stored, or nothing.
	Checkpoint(context.Context) ([]byte, error)
	SetCheckpoint(ctx context.Context, data []byte) error
}

const recordFormat = 1

type record struct {
	Config *Config
	Args   [][]byte // They need not be UTF-8, as a JSON string must.
}

// Record returns the Config, less its Manifest, in the form that is kept so that the
// application can be submitted again. It may hold secrets.
func (c *Config) Record() []byte {
	r := record{Config: c}
	for _, arg := range c.Args {
		r.Args = append(r.Args, []byte(arg))
	}
	data, _ := ondisk.Encode(recordFormat, r) // Validate has let nothing through that JSON refuses.
	return data
}

// ParseRecord reverses [Config.Record].
func ParseRecord(data []byte) (*Config, error) {
	r, err := ondisk.Decode[record]("the application's record", recordFormat, data)
	if err != nil || r.Config == nil {
		return NewConfig(), err
	}
	for _, arg := range r.Args {
		r.Config.Args = append(r.Config.Args, string(arg))
	}
	r.Config.FilesDir = ""
	return r.Config, nil
}
