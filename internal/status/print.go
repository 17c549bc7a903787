package status

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/ladle-cdc/ladle/internal/logging"
)

// Print writes a line for each job, and below them what needs more words.
func Print(w io.Writer, tables []Table) error {
	var notes strings.Builder
	columns := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(columns, "TOPIC\tJOB\tPHASE\tROWS\tLAG\tSAFE VALUE")
	for _, table := range tables {
		for _, job := range table.Jobs() {
			what := "from " + cmp.Or(job.Table, "a query")
			if job.IsSink() {
				what = "to " + job.Target
			}
			cells := []string{table.Topic, what, string(job.Phase), rowsInWords(job), lagInWords(job.Lag), cmp.Or(job.Safe, "-")}
			for i := range cells {
				cells[i] = logging.Printable(cells[i])
			}
			fmt.Fprintln(columns, strings.Join(cells, "\t"))
			for i, note := range notesOn(job) {
				if i == 0 {
					fmt.Fprintf(&notes, "\n%s, %s:\n", cells[0], cells[1])
				}
				fmt.Fprintf(&notes, "  %s\n", logging.Printable(note))
			}
		}
	}
	if err := columns.Flush(); err != nil {
		return err
	}
	for _, log := range logsOf(tables) {
		fmt.Fprintf(&notes, "\nlog stream %s:\n  %s\n", logging.Printable(log.Stream), logInWords(log))
	}
	_, err := fmt.Fprint(w, notes.String())
	return err
}

func logInWords(log Log) string {
	words := fmt.Sprintf("%v from commit to Kafka", (&Lag{Seconds: log.LagSeconds}).Duration().Round(time.Millisecond))
	switch {
	case log.RoomSeconds != nil:
		return fmt.Sprintf("%s; Ladle can be down for %.1f hours before the server purges the log that it needs", words, *log.RoomSeconds/3600)
	case log.HeldBytes == nil:
		return words
	case log.RoomBytes == nil:
		return fmt.Sprintf("%s; the server holds %s of WAL for it, and sets no limit", words, humanize.Bytes(uint64(*log.HeldBytes)))
	}
	return fmt.Sprintf("%s; the server holds %s of WAL for it, with room for %s more",
		words, humanize.Bytes(uint64(*log.HeldBytes)), humanize.Bytes(uint64(*log.RoomBytes)))
}

func rowsInWords(job Job) string {
	if job.Expected > job.Written {
		return fmt.Sprintf("%s (%d%%)", humanize.Comma(job.Written), 100*job.Written/job.Expected)
	}
	return humanize.Comma(job.Rows)
}

func lagInWords(lag *Lag) string {
	switch {
	case lag == nil:
		return "unknown"
	case lag.Records != nil && lag.Estimated:
		return fmt.Sprintf("%s, about %s records", roughly(lag.Duration()), humanize.Comma(*lag.Records))
	case lag.Records != nil && *lag.Records == 1:
		return roughly(lag.Duration()) + ", 1 record"
	case lag.Records != nil && *lag.Records > 1:
		return fmt.Sprintf("%s, %s records", roughly(lag.Duration()), humanize.Comma(*lag.Records))
	case lag.Seconds > 0:
		return roughly(lag.Duration())
	}
	return "none"
}

func roughly(d time.Duration) string {
	if d < 10*time.Second {
		return d.Round(100 * time.Millisecond).String()
	}
	return d.Round(time.Second).String()
}

func notesOn(job Job) (notes []string) {
	const moment = "2006-01-02 15:04:05 MST"
	if job.HeldBy != "" {
		notes = append(notes, fmt.Sprintf("held back for %s by %s", roughly(time.Since(job.HeldSince)), job.HeldBy))
	}
	if !job.LastSeen.IsZero() {
		notes = append(notes, fmt.Sprintf("process %s was last heard at %s", job.Process, job.LastSeen.Local().Format(moment)))
	}
	if r := job.OwedRound; r != nil {
		notes = append(notes, fmt.Sprintf("must be compared with its topic since %s, because %s", r.At.Local().Format(moment), r.Cause))
	} else if r := job.SettledRound; r != nil {
		notes = append(notes, fmt.Sprintf("was compared with its topic at %s, because %s", r.At.Local().Format(moment), r.Cause))
	}
	if job.Mended > 0 {
		notes = append(notes, "rows mended by reconciling: "+humanize.Comma(job.Mended))
	}
	if job.Warning != "" {
		notes = append(notes, "warning: "+job.Warning)
	}
	if e := job.LastError; e != nil {
		notes = append(notes, fmt.Sprintf("last error, at %s in process %s: %s", e.At.Local().Format(moment), job.Process, e.Message))
	}
	return notes
}

// Describe names the job in a sentence.
func (n Name) Describe() string {
	if n.IsSink() {
		return fmt.Sprintf("the sink of %s to %s", n.Topic, n.Target)
	}
	return "the source of " + n.Topic
}
