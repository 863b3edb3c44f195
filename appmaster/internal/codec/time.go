package codec

import (
	"encoding/binary"
	"strings"
	"sync"
	"time"
)

// appendTime keeps the instant and the zone, and drops only the monotonic reading.
func appendTime(buf []byte, t time.Time) []byte {
	buf = binary.AppendVarint(buf, t.Unix())
	buf = binary.AppendUvarint(buf, uint64(t.Nanosecond()))
	if t.Location() == time.UTC {
		return append(buf, 0)
	}
	_, offset := t.Zone()
	buf = binary.AppendVarint(append(buf, 1), int64(offset))
	return AppendString(buf, t.Location().String())
}

func (d *decoder) time() time.Time {
	seconds := d.varint()
	t := time.Unix(seconds, int64(d.uvarint()))
	if d.uvarint() == 0 {
		return t.UTC()
	}
	offset := int(d.varint())
	z := zones.find(d.take(d.uvarint()), offset)
	if z.named != nil {
		if _, actual := t.In(z.named).Zone(); actual == offset {
			return t.In(z.named)
		}
	}
	return t.In(z.fixed)
}

// zone is the location of some name, if this machine knows it, and a fixed one to use
// where that would show another time of day than the sender saw.
type zone struct{ named, fixed *time.Location }

type zoneKey struct {
	name   string
	offset int
}

type zoneCache struct {
	sync.Mutex
	known map[zoneKey]zone
}

const maxZones = 4096

var zones = zoneCache{known: map[zoneKey]zone{}}

func (c *zoneCache) find(name string, offset int) zone {
	c.Lock()
	defer c.Unlock()
	z, ok := c.known[zoneKey{name, offset}]
	if ok {
		return z
	}
	name = strings.Clone(name)
	z.fixed = time.FixedZone(name, offset)
	if name != "" {
		z.named, _ = time.LoadLocation(name) // nil if unknown
	}
	if len(c.known) == maxZones {
		clear(c.known)
	}
	c.known[zoneKey{name, offset}] = z
	return z
}
