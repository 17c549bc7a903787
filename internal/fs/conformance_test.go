package fs

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/testenv"
)

// eachFS runs a test in an empty directory of each file system.
func eachFS(t *testing.T, test func(t *testing.T, fsys FS, dir string)) {
	t.Run("local", func(t *testing.T) {
		fsys, dir := mustOpen(t, "file://"+t.TempDir())
		test(t, fsys, dir)
	})
	t.Run("hdfs", func(t *testing.T) {
		fsys, dir := mustOpen(t, testenv.HDFS(t))
		fsys.(*cluster).blockSize = 1 << 20 // so that small files span blocks
		test(t, fsys, dir)
	})
}

func mustOpen(t *testing.T, location string) (FS, string) {
	t.Helper()
	fsys, path, err := Hadoop{}.Open(t.Context(), location)
	must(t, err)
	t.Cleanup(func() { _ = fsys.Close() })
	return fsys, path
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, what string, err, want error) {
	t.Helper()
	if err == nil || fault.IsTransient(err) || want != nil && !errors.Is(err, want) {
		t.Errorf("%s: got %v (transient: %v), want a permanent error like %v", what, err, fault.IsTransient(err), want)
	}
}

func wantNames(t *testing.T, fsys FS, dir string, want ...string) {
	t.Helper()
	infos, err := fsys.List(dir)
	must(t, err)
	var got []string
	for _, info := range infos {
		got = append(got, info.Name)
	}
	if !slices.Equal(got, want) {
		t.Errorf("%s holds %q, want %q", dir, got, want)
	}
}

func second[T any](_ T, err error) error { return err }

func TestConformance(t *testing.T) {
	for name, test := range map[string]func(*testing.T, FS, string){
		"names": testNames, "missing": testMissing, "existing": testExisting, "parents": testParents,
		"races": testRaces, "reads": testReads, "removal": testRemoval, "replace": testReplace, "seeks": testSeeks,
	} {
		t.Run(name, func(t *testing.T) { eachFS(t, test) })
	}
}

func testNames(t *testing.T, fsys FS, dir string) {
	must(t, fsys.MkdirAll(dir+"/dt=a%2Fb #?/x"))
	must(t, fsys.MkdirAll(dir+"/dt=a%2Fb #?/x"))
	must(t, WriteFile(fsys, dir+"/é", []byte("abc")))
	must(t, WriteFile(fsys, dir+"/_empty", nil))
	wantNames(t, fsys, dir, "_empty", "dt=a%2Fb #?", "é")
	if info, err := fsys.Stat(dir + "/é"); err != nil || info.Name != "é" || info.Size != 3 || info.IsDir || info.ModTime.IsZero() {
		t.Errorf("got %+v, %v", info, err)
	}
	if data, err := ReadFile(fsys, dir+"/_empty"); err != nil || len(data) != 0 {
		t.Errorf("got %q, %v", data, err)
	}
	again, path := mustOpen(t, fsys.URL(dir+"/dt=a%2Fb #?"))
	wantNames(t, again, path, "x")
}

func testMissing(t *testing.T, fsys FS, dir string) {
	wantError(t, "stat", second(fsys.Stat(dir+"/no")), ErrNotExist)
	wantError(t, "list", second(fsys.List(dir+"/no")), ErrNotExist)
	wantError(t, "open", second(fsys.Open(dir+"/no")), ErrNotExist)
	wantError(t, "remove", fsys.Remove(dir+"/no"), ErrNotExist)
	wantError(t, "rename", fsys.Rename(dir+"/no", dir+"/b"), ErrNotExist)
	must(t, fsys.RemoveAll(dir+"/no/deeper"))
}

func testExisting(t *testing.T, fsys FS, dir string) {
	must(t, WriteFile(fsys, dir+"/file", []byte("kept")))
	must(t, WriteFile(fsys, dir+"/otherfile", []byte("other")))
	must(t, fsys.Mkdir(dir+"/dir"))
	must(t, fsys.Mkdir(dir+"/otherdir"))
	for _, taken := range []string{"/file", "/dir"} {
		wantError(t, "create "+taken, second(fsys.Create(dir+taken)), ErrExist)
		wantError(t, "mkdir "+taken, fsys.Mkdir(dir+taken), ErrExist)
		wantError(t, "rename a file to "+taken, fsys.Rename(dir+"/otherfile", dir+taken), ErrExist)
		wantError(t, "rename a directory to "+taken, fsys.Rename(dir+"/otherdir", dir+taken), ErrExist)
	}
	wantError(t, "MkdirAll on a file", fsys.MkdirAll(dir+"/file"), ErrExist)
	wantError(t, "list a file", second(fsys.List(dir+"/file")), nil)
	wantError(t, "open a directory", second(fsys.Open(dir+"/dir")), nil)
	wantNames(t, fsys, dir, "dir", "file", "otherdir", "otherfile")
	wantNames(t, fsys, dir+"/dir")
	if data, err := ReadFile(fsys, dir+"/file"); string(data) != "kept" {
		t.Errorf("got %q, %v", data, err)
	}
}

func testParents(t *testing.T, fsys FS, dir string) {
	must(t, WriteFile(fsys, dir+"/file", nil))
	wantError(t, "create", second(fsys.Create(dir+"/no/a")), ErrNotExist)
	wantError(t, "mkdir", fsys.Mkdir(dir+"/no/a"), ErrNotExist)
	wantError(t, "rename", fsys.Rename(dir+"/file", dir+"/no/a"), ErrNotExist)
	wantNames(t, fsys, dir, "file")
}

func testRaces(t *testing.T, fsys FS, dir string) {
	const racers, rounds = 6, 4
	for name, claim := range map[string]func(own, prize string) error{
		"create": func(_, prize string) error { return WriteFile(fsys, prize, nil) },
		"mkdir":  func(_, prize string) error { return fsys.Mkdir(prize) },
		"rename": fsys.Rename,
	} {
		for round := range rounds {
			prize := fmt.Sprint(dir, "/", name, round)
			for i := range racers {
				must(t, fsys.Mkdir(fmt.Sprint(prize, "-", i)))
			}
			var winners atomic.Int32
			var running sync.WaitGroup
			for i := range racers {
				running.Go(func() {
					if err := claim(fmt.Sprint(prize, "-", i), prize); err == nil {
						winners.Add(1)
					} else {
						wantError(t, name, err, ErrExist)
					}
				})
			}
			if running.Wait(); winners.Load() != 1 {
				t.Errorf("%s had %d winners", name, winners.Load())
			}
		}
	}
}

func testReads(t *testing.T, fsys FS, dir string) {
	data := make([]byte, 3<<20+123)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	must(t, WriteFile(fsys, dir+"/a", data))
	file, err := fsys.Open(dir + "/a")
	must(t, err)
	defer file.Close()
	var running sync.WaitGroup
	for seed := range uint64(4) {
		running.Go(func() {
			random := rand.New(rand.NewPCG(seed, 0))
			for range 5 {
				start := random.Int64N(file.Size())
				got, err := io.ReadAll(io.NewSectionReader(file, start, 1500<<10))
				if err != nil || !bytes.Equal(got, data[start:min(start+1500<<10, file.Size())]) {
					t.Errorf("wrong bytes from %d: %v", start, err)
				}
			}
		})
	}
	running.Wait()
	for offset, want := range map[int64]int{file.Size() - 3: 3, file.Size(): 0, file.Size() + 9: 0} {
		if n, err := file.ReadAt(make([]byte, 8), offset); n != want || !errors.Is(err, io.EOF) {
			t.Errorf("at %d: got %d, %v; want %d, EOF", offset, n, err, want)
		}
	}
}

// testSeeks moves a stream to the same place in an earlier block.
func testSeeks(t *testing.T, fsys FS, dir string) {
	data := make([]byte, 2<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	must(t, WriteFile(fsys, dir+"/a", data))
	file, err := fsys.Open(dir + "/a")
	must(t, err)
	defer file.Close()
	got := make([]byte, 100)
	for _, block := range []int64{1 << 20, 0} {
		for i := range int64(maxIdleCursors) {
			start := block + i*5000 + (1<<20-block)/1000
			if must(t, second(file.ReadAt(got, start))); !bytes.Equal(got, data[start:][:100]) {
				t.Errorf("wrong bytes at %d", start)
			}
		}
	}
}

func testReplace(t *testing.T, fsys FS, dir string) {
	for _, version := range []string{"first", "second"} {
		must(t, WriteFile(fsys, dir+"/new", []byte(version)))
		must(t, fsys.Replace(dir+"/new", dir+"/a"))
		if data, err := ReadFile(fsys, dir+"/a"); string(data) != version {
			t.Errorf("got %q, %v", data, err)
		}
	}
	wantError(t, "from a missing file", fsys.Replace(dir+"/new", dir+"/a"), ErrNotExist)
	wantError(t, "into a missing directory", fsys.Replace(dir+"/a", dir+"/no/a"), ErrNotExist)
	wantNames(t, fsys, dir, "a")
}

func testRemoval(t *testing.T, fsys FS, dir string) {
	must(t, fsys.MkdirAll(dir+"/a/b/c"))
	wantError(t, "remove a full directory", fsys.Remove(dir+"/a"), nil)
	must(t, fsys.Rename(dir+"/a", dir+"/z"))
	must(t, fsys.Remove(dir+"/z/b/c"))
	wantNames(t, fsys, dir+"/z/b")
	must(t, fsys.RemoveAll(dir+"/z"))
	wantNames(t, fsys, dir)
}

func TestCloseFailsAfterFailedWrite(t *testing.T) {
	eachFS(t, func(t *testing.T, fsys FS, dir string) {
		w, err := fsys.Create(dir + "/a")
		must(t, err)
		must(t, second(w.Write(make([]byte, 1<<20))))
		if onDisk, ok := w.(*localWriter); ok {
			must(t, onDisk.file.Close())
		} else {
			must(t, fsys.Remove(dir+"/a")) // so that it gets no second block
		}
		_, writeErr := w.Write(make([]byte, 1<<20))
		if closeErr := w.Close(); writeErr == nil || !errors.Is(closeErr, writeErr) {
			t.Errorf("Write gave %v and Close %v", writeErr, closeErr)
		}
	})
}
