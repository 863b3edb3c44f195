package inputs

import (
	"bufio"
	"fmt"

	"github.com/klauspost/compress/gzip"
)

// These come in two sizes. Small returns the name of the one with a tenth of the records.
const (
	// Notes is a folder of 50,000 files of a few lines each.
	Notes = "notes"
	// Visits has 3M rows of 24 columns.
	Visits = "visits.csv"
	// Clicks has 10M rows, a third of them by one of the 4M users in Profiles.
	Clicks   = "clicks.csv"
	Profiles = "profiles.csv"
	// Events is a folder of 8 gzip files, with 3M lines of nested JSON.
	Events = "events"
)

// Small names the small form of an input.
func Small(name string) string { return "small-" + name }

func init() {
	addSizes := func(name string, at func(tenths int) generator) {
		generators[Small(name)], generators[name] = at(1), at(10)
	}
	addSizes(Notes, func(tenths int) generator {
		return generator{seed: 6, files: 5000 * tenths, suffix: ".txt", write: writeNote}
	})
	addSizes(Visits, func(tenths int) generator { return generator{seed: 7, write: visits(300_000 * tenths)} })
	addSizes(Clicks, func(tenths int) generator { return generator{seed: 8, write: clicks(1_000_000*tenths, 400_000*tenths)} })
	addSizes(Profiles, func(tenths int) generator { return generator{seed: 9, write: profiles(400_000 * tenths)} })
	addSizes(Events, func(tenths int) generator {
		return generator{seed: 10, files: 8, suffix: ".jsonl.gz", write: gzipped(events(37_500 * tenths))}
	})
}

// skewed favours low numbers.
func (s *splitMix) skewed(n int) int { return s.below(s.below(n) + 1) }

func writeNote(out *bufio.Writer, random *splitMix) {
	for range 1 + random.below(8) {
		for range 9 {
			_, _ = out.WriteString(letters(random.skewed(50_000)) + " ")
		}
		_, _ = out.WriteString("end\n")
	}
}

func visits(rows int) writer {
	return func(out *bufio.Writer, random *splitMix) {
		_, _ = out.WriteString("id,user,country,device,plan,page,referrer,agent,session,campaign,city,language," +
			"clicks,scrolls,seconds,bytes,images,scripts,errors,items,cents,discount,width,height\n")
		for id := range rows {
			_, _ = fmt.Fprintf(out, "%d,user%d@example.org,country%d,device%d,%d,/shop/%s/%d,https://example.org/%s,agent %d (%s),%016x,campaign%d,%s,%s",
				id, random.below(rows/3), random.skewed(200), random.below(6), random.below(4), letters(random.below(5000)), random.below(100_000),
				letters(random.below(1_000_000)), random.below(300), letters(random.below(50)), random.below(1<<62), random.below(1000),
				letters(random.skewed(100_000)), letters(26+random.skewed(80)))
			for _, ceiling := range []int{50, 200, 3600, 5_000_000, 100, 40, 3, 12, 50_000, 5000, 4000, 2200} {
				_, _ = fmt.Fprintf(out, ",%d", random.below(ceiling))
			}
			_ = out.WriteByte('\n')
		}
	}
}

func clicks(rows, users int) writer {
	return func(out *bufio.Writer, random *splitMix) {
		for range rows {
			user := 0
			if random.below(3) > 0 {
				user = random.skewed(users)
			}
			_, _ = fmt.Fprintf(out, "%d,/page/%s,%d\n", user, letters(random.below(100_000)), random.below(10_000))
		}
	}
}

func profiles(users int) writer {
	return func(out *bufio.Writer, random *splitMix) {
		for user := range users {
			_, _ = fmt.Fprintf(out, "%d,%s %s,segment%d\n", user, letters(random.below(100_000)), letters(random.below(10_000_000)), random.below(500))
		}
	}
}

func events(rows int) writer {
	return func(out *bufio.Writer, random *splitMix) {
		for range rows {
			_, _ = fmt.Fprintf(out, `{"id":%d,"kind":"%s","user":{"name":"%s","age":%d,"paying":%t},"tags":["%s"`, random.below(1<<50),
				letters(26+random.skewed(30)), letters(random.below(10_000_000)), 18+random.below(70), random.below(5) == 0, letters(random.skewed(2000)))
			for range random.below(4) {
				_, _ = fmt.Fprintf(out, `,"%s"`, letters(random.skewed(2000)))
			}
			_, _ = fmt.Fprintf(out, `],"price":%d.%02d,"note":"order \"%s\" of %s"}`+"\n",
				random.below(1000), random.below(100), letters(random.below(1<<30)), letters(random.below(1000)))
		}
	}
}

func gzipped(write writer) writer {
	return func(out *bufio.Writer, random *splitMix) {
		archive := gzip.NewWriter(out)
		_ = fill(archive, write, random) // out keeps the error
		_ = archive.Close()
	}
}
