package clock

import (
	"context"
	"iter"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"
)

// voting returns a poll of three voters, of whom those that answer are off by these.
func voting(skews *[]time.Duration) Poll {
	return func(context.Context) (int, iter.Seq[time.Time]) {
		return 3, func(yield func(time.Time) bool) {
			for _, skew := range *skews {
				if time.Sleep(100 * time.Millisecond); !yield(time.Now().Add(skew)) {
					return
				}
			}
		}
	}
}

func TestOneWrongClockIsOutvotedOrDisproved(t *testing.T) {
	for name, skews := range map[string][]time.Duration{
		"all agree":                     {0, time.Second, 0},
		"the leader is ahead":           {time.Hour, 0, 0},
		"the leader is behind":          {-time.Hour, 0, 0},
		"a follower is ahead":           {0, time.Hour, 0},
		"ahead, and the third is down":  {time.Hour, 0},
		"behind, and the third is down": {-time.Hour, 0},
		"no two agree":                  {time.Hour, -time.Hour, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			clock := Agree(t.Context(), voting(&skews), time.Now().Add(-time.Minute), slog.New(slog.DiscardHandler))
			if time.Sleep(time.Minute); !clock.Now().Equal(time.Now()) {
				t.Errorf("%s: the time is off by %s", name, time.Until(clock.Now()))
			}
		})
	}
}

func TestOnlyAMajorityMovesARunningClock(t *testing.T) {
	for want, later := range map[time.Duration][]time.Duration{0: {time.Hour}, time.Hour: {0, time.Hour, time.Hour}} {
		synctest.Test(t, func(t *testing.T) {
			skews := []time.Duration{0, 0, 0}
			clock := Agree(t.Context(), voting(&skews), time.Time{}, slog.New(slog.DiscardHandler))
			skews = later
			ctx, cancel := context.WithTimeout(t.Context(), 2*pollPeriod)
			defer cancel()
			if clock.Keep(ctx); time.Until(clock.Now()) != want {
				t.Errorf("with clocks off by %v, the time is off by %s", later, time.Until(clock.Now()))
			}
		})
	}
}
