package state

import (
	"fmt"

	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/state/statepb"
)

// MaxReservations is how many unused ids a user may hold. One more, and the oldest lapses.
const MaxReservations = 1000

// reservationKey sorts a user's reservations together, oldest first.
func reservationKey(user string, app uint32) string { return pair(user, fmt.Sprintf("%010d", app)) }

// Reserved reports whether an id is set aside for the user, and still unused.
func (c *Cluster) Reserved(user string, id api.ApplicationID) bool {
	reservation, held := c.reservations.Get(reservationKey(user, id.Number))
	return held && reservation.LeaderMs == id.Cluster
}

func (c *Cluster) reserve(op *statepb.Reserve) {
	if op.GetApp() <= c.lastApplication {
		return
	}
	c.lastApplication = op.App
	c.reservations.Set(reservationKey(op.User, op.App), op)
	var held []string
	c.reservations.Ascend(reservationKey(op.User, 0), func(key string, reservation *statepb.Reserve) bool {
		held = append(held, key)
		return reservation.App != op.App
	})
	if len(held) > MaxReservations {
		c.reservations.Delete(held[0])
	}
}
