package monitor

import (
	"flag"
	"fmt"
	"math"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/ladle-cdc/ladle/internal/fs"
	"github.com/ladle-cdc/ladle/internal/testenv"
)

var (
	screenshot = flag.String("screenshot", "", "write a picture of the page to this file")
	scheme     = flag.String("scheme", "light", "the picture's colours: light or dark")
	trading    = flag.Duration("trading", 2*time.Minute, "how long the shop runs before its picture is taken")
)

// TestScreenshot runs a small shop into HDFS and MySQL, for the picture in the README.
func TestScreenshot(t *testing.T) {
	if *screenshot == "" {
		t.Skip("make screenshot runs it")
	}
	c, shop, billing, reports := embedded(t), testenv.Postgres(t), testenv.Postgres(t), testenv.MySQL(t)
	reports.Exec(t, "CREATE DATABASE reports")
	t.Cleanup(func() { reports.Exec(t, "DROP DATABASE reports") })
	lake := os.Getenv("LADLE_TEST_HDFS") + "/lake"
	hdfs, directory, err := fs.Hadoop{}.Open(t.Context(), lake)
	must(t, err)
	t.Cleanup(func() { must(t, hdfs.RemoveAll(directory)) })

	tables := []struct {
		database     testenv.Database
		prefix, name string
		rate         float64
	}{
		{billing, "billing.", "invoices", 60}, {shop, "shop.", "customers", 20}, {shop, "shop.", "order_items", 420},
		{shop, "shop.", "orders", 160}, {shop, "shop.", "products", 0},
	}
	for _, one := range tables {
		create(t, one.database, one.name, 200)
		c.follow(one.database.URL, "--table", one.name, "--topic-prefix", one.prefix)
		c.await(one.prefix+one.name, func(s table) bool { return s.Source.Rows > 0 })
	}
	sink := c.start("sink", "--topic", "*", "--warehouse-dir", lake, "--commit-interval", "15s", "--listen", "0")
	c.start("sink", "--topic", "shop.orders,shop.customers", "--connect", strings.Replace(reports.URL, reports.Name, "reports", 1))
	b := open(t, site(t, sink))
	b.prefer(*scheme)

	const step = 250 * time.Millisecond
	for began := time.Now(); time.Since(began) < *trading; time.Sleep(step) {
		seconds := time.Since(began).Seconds()
		for _, one := range tables {
			if rows := int(one.rate * step.Seconds() * (1 + math.Sin(seconds/11)/3 + math.Sin(seconds/4+one.rate)/6)); rows > 0 {
				insert(t, one.database, one.name, rows)
			}
		}
		if seconds > trading.Seconds()*0.7 && billing.Stats().InUse == 0 {
			holdOpen(t, billing, "invoices")
		}
	}
	b.await(`document.querySelectorAll("li").length`, fmt.Sprint(len(tables)))
	picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
	must(t, err)
	must(t, os.WriteFile(*screenshot, picture, 0o644))
}
