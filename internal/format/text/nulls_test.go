package text

import (
	"testing"

	"github.com/ladle-cdc/ladle/internal/format/formattest"
	"github.com/ladle-cdc/ladle/schemas"
)

func TestHowAFileSpellsNull(t *testing.T) {
	const header = "id,note,n\n"
	table := formattest.Table("id int", "note string", "n int")
	for name, c := range map[string]struct {
		file, data string
		options    Options
		notes      []string // nil for a stop
	}{
		"psql's empty text shows it":   {data: "1,,1\n2,null,2\n3,\"\",3\n", notes: []string{null, "null", ""}},
		"a header and an empty number": {data: header + "1,,1\n2,x,\n", notes: []string{null, "x"}},
		"Sqoop's word shows it":        {data: "1,,1\n2,null,null\n", notes: []string{"", null}},
		"Sqoop's name shows it":        {file: "/t/part-m-00000", data: "1,,\n2,null,2\n", notes: []string{"", null}},
		"Hive's delimiter shows it":    {options: Options{Fields: "\x01"}, data: "1\x01\x01\n", notes: []string{""}},
		"only the word":                {data: "1,null,1\n", notes: []string{null}},
		"only empty text":              {data: "1,x,1\n2,,2\n"},
		"the word and empty text":      {data: "1,null,1\n2,,2\n"},
		"an empty number":              {data: "1,,\n"},
		"the word below a header":      {data: header + "1,null,1\n"},
		"told that it is NULL": {options: Options{Fields: ";", Enclose: `"`, NullString: new("")},
			data: "1;;1\n2;\"\";2\n", notes: []string{null, ""}},
		"told that it is text": {options: Options{NullString: new("null")}, data: "1,,1\n", notes: []string{""}},
	} {
		t.Run(name, func(t *testing.T) {
			c.options.Wary = true
			f, file := mustNew(t, c.options), formattest.File([]byte(c.data))
			f.partBytes, file.Name = 5, c.file
			r, err := f.NewReader(file, table)
			var got, want [][]string
			values := make([]schemas.Value, len(table.Columns))
			for part := 0; err == nil && part < r.Parts(); part++ {
				err = r.Read(t.Context(), part, func(b *schemas.Batch) error {
					for i := range b.Len() {
						if err := table.Decode(b.Row(i), values); err != nil {
							return err
						}
						note := string(values[1].Bytes)
						if values[1].Null {
							note = null
						}
						got = append(got, []string{note})
					}
					return nil
				}, nil)
			}
			if c.notes == nil {
				formattest.Mentions(t, err, "--input-null-string ''", "--input-null-string null")
				return
			}
			if err != nil {
				t.Fatal(err)
			}
			for _, note := range c.notes {
				want = append(want, []string{note})
			}
			formattest.Equal(t, got, want)
		})
	}
}
