package main

import (
	"github.com/bobbin-cluster/bobbin/appmaster/dataset"
	"github.com/bobbin-cluster/bobbin/appmaster/dataset/parquet"
)

type visit struct {
	ID                                                       int64
	User, Country, Device                                    string
	Plan                                                     int32
	Page, Referrer, Agent, Session, Campaign, City, Language string
	Clicks, Scrolls, Seconds, Bytes, Images, Scripts         int64
	Errors, Items, Cents, Discount, Width, Height            int64
}

type audience struct {
	Country, Device string
	Plan            int32
}

type totals struct{ Rows, Text, Numbers int64 }

func (t totals) plus(u totals) totals {
	return totals{t.Rows + u.Rows, t.Text + u.Text, t.Numbers + u.Numbers}
}

// latestVisits keeps each user's last visit whole, and then uses every column of it.
var latestVisits = dataset.Define("structs", func(b *dataset.Builder, args []string) dataset.Action[dataset.Saved] {
	byUser := dataset.KeyBy(dataset.ReadCSV[visit](b, args[0]), func(v visit) string { return v.User })
	latest := dataset.ReduceByKey(byUser, func(a, b visit) visit {
		if a.ID > b.ID {
			return a
		}
		return b
	})
	byAudience := dataset.MapPairs(dataset.Values(latest), func(v visit) (audience, totals) {
		return audience{v.Country, v.Device, v.Plan}, totals{
			Rows: 1,
			Text: int64(len(v.Page) + len(v.Referrer) + len(v.Agent) + len(v.Session) + len(v.Campaign) + len(v.City) + len(v.Language)),
			Numbers: v.Clicks + v.Scrolls + v.Seconds + v.Bytes + v.Images + v.Scripts +
				v.Errors + v.Items + v.Cents + v.Discount + v.Width + v.Height,
		}
	})
	return dataset.SaveTSV(dataset.ReduceByKey(byAudience, totals.plus), args[1])
})

type click struct {
	User   int64
	Page   string
	Millis int64
}

type profile struct {
	User          int64
	Name, Segment string
}

var clicksBySegment = dataset.Define("skew", func(b *dataset.Builder, args []string) dataset.Action[dataset.Saved] {
	clicks := dataset.KeyBy(dataset.ReadCSV[click](b, args[0], dataset.NoHeader()), func(c click) int64 { return c.User })
	profiles := dataset.KeyBy(dataset.ReadCSV[profile](b, args[1], dataset.NoHeader()), func(p profile) int64 { return p.User })
	bySegment := dataset.MapPairs(dataset.Values(dataset.Join(clicks, profiles)), func(j dataset.Joined[click, profile]) (string, totals) {
		return j.Right.Segment, totals{Rows: 1, Text: int64(len(j.Left.Page) + len(j.Right.Name)), Numbers: j.Left.Millis}
	})
	return dataset.SaveTSV(dataset.ReduceByKey(bySegment, totals.plus), args[2])
})

type event struct {
	ID   int64  `json:"id" parquet:"id"`
	Kind string `json:"kind" parquet:"kind"`
	User struct {
		Name   string `json:"name" parquet:"name"`
		Age    int32  `json:"age" parquet:"age"`
		Paying bool   `json:"paying" parquet:"paying"`
	} `json:"user" parquet:"user"`
	Tags  []string `json:"tags" parquet:"tags"`
	Price float64  `json:"price" parquet:"price"`
	Note  string   `json:"note" parquet:"note"`
}

var convert = dataset.Define("convert", func(b *dataset.Builder, args []string) dataset.Action[dataset.Saved] {
	return parquet.Save(dataset.ReadJSON[event](b, args[0]), args[1])
})
