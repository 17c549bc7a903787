package flags

import (
	"cmp"
	"strings"

	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/format/choose"
	"github.com/ladle-cdc/ladle/internal/format/text"
	"github.com/ladle-cdc/ladle/internal/sqoop"
)

// Format is how files are written.
type Format struct {
	AsTextfile       bool   `group:"Format" xor:"format" help:"Write delimited text (the default)."`
	AsParquetfile    bool   `group:"Format" xor:"format" help:"Write Parquet."`
	AsAvrodatafile   bool   `group:"Format" xor:"format" help:"Write Avro container files."`
	AsSequencefile   bool   `group:"Format" xor:"format" help:"Write SequenceFiles."`
	Compress         bool   `group:"Format" short:"z" help:"Compress, by default with gzip. Parquet always is, by default with snappy."`
	CompressionCodec string `group:"Format" placeholder:"CODEC" help:"gzip, snappy, zstd or none, or Hadoop's class for one."`
	Delimiters
	HiveDropImportDelims  bool    `group:"Format" xor:"delims" help:"Remove \\n, \\r and \\001 from strings."`
	HiveDelimsReplacement *string `group:"Format" xor:"delims" text:"" placeholder:"TEXT" help:"Replace them with this."`
	Input                 `set:"effect=none"`
}

// Delimiters describe text files.
type Delimiters struct {
	FieldsTerminatedBy   string  `group:"Format" text:"" placeholder:"CHAR" help:"Between fields (a comma)."`
	LinesTerminatedBy    string  `group:"Format" text:"" placeholder:"CHAR" help:"After each row (a line feed)."`
	EnclosedBy           string  `group:"Format" text:"" placeholder:"CHAR" help:"Around every field."`
	OptionallyEnclosedBy string  `group:"Format" text:"" placeholder:"CHAR" help:"Around the fields that need it."`
	EscapedBy            string  `group:"Format" text:"" placeholder:"CHAR" help:"Before a character that would end the field."`
	MysqlDelimiters      bool    `group:"Format" help:"Commas, backslash escapes, and single quotes where needed."`
	NullString           *string `group:"Format" text:"" placeholder:"TEXT" help:"NULL in a text column (null)."`
	NullNonString        *string `group:"Format" text:"" placeholder:"TEXT" help:"NULL in any other column (null)."`
}

// Input describes text that is read. The flags that are not given follow Delimiters.
type Input struct {
	InputFieldsTerminatedBy   string  `group:"Input text" text:"" placeholder:"CHAR" help:"Between fields."`
	InputLinesTerminatedBy    string  `group:"Input text" text:"" placeholder:"CHAR" help:"After each row."`
	InputEnclosedBy           string  `group:"Input text" text:"" placeholder:"CHAR" help:"Around every field."`
	InputOptionallyEnclosedBy string  `group:"Input text" text:"" placeholder:"CHAR" help:"Around some fields."`
	InputEscapedBy            string  `group:"Input text" text:"" placeholder:"CHAR" help:"Before a character that is taken as it is."`
	InputNullString           *string `group:"Input text" text:"" placeholder:"TEXT" help:"NULL in a text column."`
	InputNullNonString        *string `group:"Input text" text:"" placeholder:"TEXT" help:"NULL in any other column."`
	InputHeader               *bool   `group:"Input text" negatable:"" help:"Whether each file starts with a row of names."`
	InputSkipSpace            *bool   `group:"Input text" negatable:"" help:"Whether to drop the spaces at the start of each field."`
	InputFinalDelimiter       bool    `group:"Input text" help:"Each row's last field is followed by a delimiter too."`
	InputHiveText             *bool   `group:"Input text" negatable:"" help:"Whether files with no record of Ladle's have a Hive table's escapes and base64."`
	InputEscapeLetters        bool    `group:"Input text" help:"\\n, \\t and the like stand for control characters, as PostgreSQL and MySQL write them."`
	InputSkipFields           []int   `group:"Input text" placeholder:"N" help:"Places of the fields to leave out, counted from 1."`
	InputEncoding             string  `group:"Input text" placeholder:"NAME" help:"Encoding, such as windows-1252 or UTF-16 (UTF-8)."`
}

// Options parses the flags. The prefix is what their names start with, for messages.
func (f Delimiters) Options(prefix string) (options text.Options, err error) {
	if f.EnclosedBy != "" && f.OptionallyEnclosedBy != "" {
		return options, fault.Usagef("give only one of %senclosed-by and %[1]soptionally-enclosed-by", prefix)
	}
	options.MySQL, options.EncloseAll = f.MysqlDelimiters, f.EnclosedBy != ""
	for _, char := range []struct {
		flag, typed string
		parsed      *string
	}{
		{"fields-terminated-by", f.FieldsTerminatedBy, &options.Fields},
		{"lines-terminated-by", f.LinesTerminatedBy, &options.Lines},
		{"enclosed-by", f.EnclosedBy, &options.Enclose},
		{"optionally-enclosed-by", f.OptionallyEnclosedBy, &options.Enclose},
		{"escaped-by", f.EscapedBy, &options.Escape},
	} {
		if char.typed != "" {
			if *char.parsed, err = text.ParseChar(prefix+char.flag, char.typed); err != nil {
				return options, err
			}
		}
	}
	options.NullString, options.NullNonString = parseNull(f.NullString), parseNull(f.NullNonString)
	return options, nil
}

// Over takes from base the flags that are not given here.
func (f Delimiters) Over(base Delimiters) Delimiters {
	return Delimiters{
		cmp.Or(f.FieldsTerminatedBy, base.FieldsTerminatedBy), cmp.Or(f.LinesTerminatedBy, base.LinesTerminatedBy),
		cmp.Or(f.EnclosedBy, base.EnclosedBy), cmp.Or(f.OptionallyEnclosedBy, base.OptionallyEnclosedBy),
		cmp.Or(f.EscapedBy, base.EscapedBy), f.MysqlDelimiters || base.MysqlDelimiters,
		cmp.Or(f.NullString, base.NullString), cmp.Or(f.NullNonString, base.NullNonString),
	}
}

func parseNull(typed *string) *string {
	if typed == nil {
		return nil
	}
	return new(text.ParseNull(*typed))
}

// Options are the settings for reading text that any program may have written.
func (f Input) Options(output Delimiters, p sqoop.Properties) (text.Options, error) {
	f.InputFieldsTerminatedBy = cmp.Or(f.InputFieldsTerminatedBy, p[sqoop.PropertyFieldDelimiter])
	if word, ok := p[sqoop.PropertyNullString]; ok {
		f.InputNullString, f.InputNullNonString = cmp.Or(f.InputNullString, &word), cmp.Or(f.InputNullNonString, &word)
	}
	if f.InputEnclosedBy != "" || f.InputOptionallyEnclosedBy != "" {
		output.EnclosedBy, output.OptionallyEnclosedBy = f.InputEnclosedBy, f.InputOptionallyEnclosedBy
	}
	output.FieldsTerminatedBy = cmp.Or(f.InputFieldsTerminatedBy, output.FieldsTerminatedBy)
	output.LinesTerminatedBy = cmp.Or(f.InputLinesTerminatedBy, output.LinesTerminatedBy)
	output.EscapedBy = cmp.Or(f.InputEscapedBy, output.EscapedBy)
	output.NullString = cmp.Or(f.InputNullString, output.NullString)
	output.NullNonString = cmp.Or(f.InputNullNonString, output.NullNonString)
	options, err := output.Options("--input-")
	options.Header, options.Encoding = f.InputHeader, f.InputEncoding
	options.SkipSpace, options.FinalDelimiter = f.InputSkipSpace, f.InputFinalDelimiter
	options.EscapeLetters, options.SkipFields = f.InputEscapeLetters, f.InputSkipFields
	options.Wary = true
	return WithHiveText(options, f.InputHiveText), err
}

// WithHiveText applies --input-hive-text.
func WithHiveText(o text.Options, isHive *bool) text.Options {
	switch {
	case isHive == nil:
	case *isHive:
		o.Hive, o.Escape = true, cmp.Or(o.Escape, text.HiveOptions().Escape)
		o.NullString = cmp.Or(o.NullString, o.NullNonString) // a table has one word
		o.NullNonString = o.NullString
	default:
		o.NotHive = true
	}
	return o
}

// Spec is the format that the flags and properties ask for. Its Kind is empty if none was named.
func (f *Format) Spec(p sqoop.Properties) (spec choose.Spec, err error) {
	if spec.Text, err = f.Delimiters.Options("--"); err != nil {
		return spec, err
	}
	spec.Text.HiveDelims = parseNull(f.HiveDelimsReplacement)
	if f.HiveDropImportDelims {
		spec.Text.HiveDelims = new("")
	}
	var ownCodec string
	switch {
	case f.AsTextfile:
		spec.Kind = choose.Text
	case f.AsParquetfile:
		spec.Kind, ownCodec = choose.Parquet, p[sqoop.PropertyParquetCodec]
	case f.AsAvrodatafile:
		spec.Kind, ownCodec = choose.Avro, p[sqoop.PropertyAvroCodec]
	case f.AsSequencefile:
		spec.Kind = choose.Sequence
	}
	if spec.Kind.SelfDescribing() && spec.Text.HiveDelims != nil {
		return spec, fault.Usagef("%s keeps line breaks, and Hive reads them rightly; leave out --hive-drop-import-delims and --hive-delims-replacement",
			spec.Kind.Flag())
	}
	spec.Compression = cmp.Or(f.CompressionCodec, ownCodec)
	if f.Compress || strings.EqualFold(p[sqoop.PropertyCompress], "true") {
		spec.Compression = cmp.Or(spec.Compression, p[sqoop.PropertyCodec])
		if !f.AsParquetfile {
			spec.Compression = cmp.Or(spec.Compression, "gzip")
		}
	}
	return spec, nil
}
