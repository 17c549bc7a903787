package filestarget

import (
	"cmp"
	"context"
	"reflect"

	"github.com/ladle-cdc/ladle/internal/flags"
	"github.com/ladle-cdc/ladle/internal/metastore"
	"github.com/ladle-cdc/ladle/internal/target"
	"github.com/ladle-cdc/ladle/schemas"
)

type copyFlags struct {
	TargetDir  string `group:"Files" path:"hadoop" placeholder:"PATH" help:"The copy, if it is files: text, Parquet, Avro or SequenceFile."`
	HiveImport bool   `hidden:""` // so that a sink's own flags can be pasted
}

// verifyKind has only the flags that say where files are, and how to read them.
type verifyKind struct{ kind }

func newVerifyKind(g *flags.Groups) target.Kind {
	own, hive := flags.Group[copyFlags](g), flags.Group[flags.Hive](g)
	flags.Group[flags.Input](g) // Copy finds these two in its request
	flags.Group[flags.Delimiters](g)
	return &verifyKind{kind{values: func() (f Flags) {
		f.TargetDir, f.Hive = own.TargetDir, *hive
		f.HiveImport = own.HiveImport || !reflect.ValueOf(*hive).IsZero()
		return f
	}}}
}

func (k *verifyKind) Check(flags.Env, *target.ImportRequest) error {
	if f := k.values(); f.ToHive() && f.TargetDir != "" {
		return target.ErrAmbiguous
	}
	return nil
}

// Copy has the files read as an export would read them.
func (k *kind) Copy(_ context.Context, env flags.Env, r target.CopyRequest) (target.Copy, error) {
	name, err := r.Name()
	if err != nil {
		return target.Copy{}, err
	}
	f, found := k.values(), &target.FilesCopy{Hadoop: env.Hadoop}
	delimiters := *flags.Group[flags.Delimiters](r.Typed)
	if f.ToHive() { // the metastore knows the sink's format
		f.HiveTable = cmp.Or(f.HiveTable, name)
		found.Hive = func(ctx context.Context) (*schemas.Table, []metastore.Directory, error) {
			return f.Directories(ctx, env)
		}
	} else {
		found.Dir, delimiters = f.directory(name), f.Over(delimiters)
	}
	found.Text, err = flags.Group[flags.Input](r.Typed).Options(delimiters, env.Properties)
	return target.Copy{Files: found}, err
}
