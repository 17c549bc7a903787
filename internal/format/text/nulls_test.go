package text

import (
	"strings"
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
		"a header and an empty number": {data: header + "1,,1\n2,x,\n", notes: []string{"", "x"}},
		"Sqoop's word shows it":        {data: "1,,1\n2,null,null\n3,\"\",3\n", notes: []string{"", null, ""}},
		"Sqoop's name shows it":        {file: "/t/part-m-00000", data: "1,,\n2,null,2\n3,\"\",3\n", notes: []string{"", null, ""}},
		"Hive's delimiter shows it":    {options: Options{Fields: "\x01"}, data: "1\x01\x01\n", notes: []string{""}},
		"only the word":                {data: "1,null,1\n", notes: []string{null}},
		"only empty text":              {file: "/t/part-00000-5e1f-c000.csv", data: "1,x,1\n2,,2\n", notes: []string{"x", ""}},
		"the word and empty text":      {data: "1,null,1\n2,,2\n", notes: []string{null, ""}},
		"the word and quotes":          {data: "1,null,1\n2,\"\",2\n", notes: []string{null, ""}},
		"an empty number":              {data: "1,,\n", notes: []string{""}},
		"the word below a header":      {data: header + "1,null,1\n", notes: []string{null}},
		"a script's own quotes":        {data: "1,,1\n2,\"\",2\n3,\"a\",3\n4,b,4\n", notes: []string{"", "", "a", "b"}},
		"psql's way shows too late":    {data: "1,,1\n2," + strings.Repeat("x", sampleBytes) + ",2\n3,\"\",3\n"},
		"told so, where all is quoted": {options: Options{Fields: ";", Enclose: `"`, NullString: new("")},
			data: "1;\"a\";1\n2;\"\";2\n", notes: []string{"a", null}},
		"told that it is NULL": {options: Options{Fields: ";", Enclose: `"`, NullString: new("")},
			data: "1;;1\n2;\"\";2\n", notes: []string{null, ""}},
		"told that it is text": {options: Options{NullString: new("null")}, data: "1,,1\n", notes: []string{""}},
	} {
		t.Run(name, func(t *testing.T) {
			c.options.Wary = true
			f, file := mustNew(t, c.options), formattest.File([]byte(c.data))
			f.partBytes, file.Name = int64(5+len(c.data)/100), c.file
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
