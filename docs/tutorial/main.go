// Tutorial is the program that docs/tutorial.md builds: a report on a web server's visits.
//
//	bobbin submit tutorial VISITS USERS OUT
package main

import (
	"cmp"
	"fmt"
	"iter"
	"os"
	"slices"
	"time"

	"github.com/bobbin-cluster/bobbin/appmaster"
	"github.com/bobbin-cluster/bobbin/appmaster/dataset"
)

type visit struct {
	User, Page string
	At         time.Time
	Status     int
}

type user struct{ Name, Country string }

type pageCount = dataset.Pair[string, int64]

var topPages = dataset.Define("top pages", func(b *dataset.Builder, path string) dataset.Action[[]pageCount] {
	visits := dataset.ReadCSV[visit](b, path).Filter(func(v visit) bool { return v.Status == 200 })
	pages := dataset.Map(visits, func(v visit) string { return v.Page })
	return dataset.CountByValue(pages).Top(2, func(a, b pageCount) int { return cmp.Compare(a.Value, b.Value) })
})

type sessionArgs struct {
	Visits string
	Gap    time.Duration
}

var sessions = dataset.DefineShared("sessions", func(b *dataset.Builder, args sessionArgs) dataset.Dataset[dataset.Pair[string, int]] {
	times := dataset.MapPairs(dataset.ReadCSV[visit](b, args.Visits), func(v visit) (string, time.Time) { return v.User, v.At })
	return dataset.GroupByKey(times, func(_ string, times iter.Seq[time.Time]) (count int) {
		var last time.Time
		for _, at := range slices.SortedFunc(times, time.Time.Compare) {
			if at.Sub(last) > args.Gap {
				count++
			}
			last = at
		}
		return count
	}).Cache()
})

type perUser = dataset.Handle[dataset.Pair[string, int]]

var countSessions = dataset.Define("count sessions", func(b *dataset.Builder, sessions perUser) dataset.Action[int] {
	return dataset.Values(sessions.Open(b)).Reduce(dataset.Sum)
})

type reportArgs struct {
	Sessions   perUser
	Users, Out string
}

type (
	located = dataset.Pair[string, dataset.Joined[int, dataset.Optional[string]]]
	total   = dataset.Pair[string, int]
)

func byCountry(t *dataset.Task, user located, emit func(total)) error {
	if country := user.Value.Right; country.Present {
		emit(dataset.KV(country.Value, user.Value.Left))
	} else {
		t.Count("unknown users", 1)
	}
	return nil
}

var report = dataset.Define("report", func(b *dataset.Builder, args reportArgs) dataset.Action[dataset.Counted[dataset.Saved]] {
	countries := dataset.MapPairs(dataset.ReadCSV[user](b, args.Users), func(u user) (string, string) { return u.Name, u.Country })
	joined := dataset.LeftJoin(args.Sessions.Open(b), countries)
	totals := dataset.ReduceByKey(dataset.Transform(joined, byCountry), dataset.Sum)
	sorted := dataset.SortBy(totals, func(t total) dataset.Reversed[int] { return dataset.Descending(t.Value) })
	return dataset.WithCounters(dataset.SaveTSV(sorted, args.Out))
})

func main() {
	appmaster.Main(func(c *appmaster.Context) error {
		if len(os.Args) != 4 {
			return appmaster.Usage("VISITS USERS OUT")
		}
		visits, users, out := os.Args[1], os.Args[2], os.Args[3]

		top, err := topPages.Run(c, visits)
		if err != nil {
			return err
		}
		fmt.Println("top pages:", top)

		perUser, err := sessions.Bind(c, sessionArgs{Visits: visits, Gap: 30 * time.Minute})
		if err != nil {
			return err
		}
		defer perUser.Release(c)
		count, err := countSessions.Run(c, perUser)
		if err != nil {
			return err
		}
		fmt.Println("sessions:", count)

		saved, err := report.Run(c, reportArgs{Sessions: perUser, Users: users, Out: out})
		if err != nil {
			return err
		}
		fmt.Println("unknown users:", saved.Counters["unknown users"])
		return nil
	})
}
