package binlog

import (
	"math/rand/v2"
	"testing"
)

func TestGTIDsJoinInAnyOrder(t *testing.T) {
	const uuid = "3e11fa47-71ca-11e1-9e33-c80aa9429562"
	parse := func(text string) GTIDSet {
		set, err := ParseGTIDSet(text, false)
		if err != nil {
			t.Fatal(err)
		}
		return set
	}
	whole, set := parse(uuid+":1-100:night:7"), parse(uuid+":night:7,\n"+uuid+":50")
	for _, i := range rand.New(rand.NewPCG(1, 2)).Perm(100) {
		if set.Covers(whole) || !whole.Covers(set) {
			t.Fatalf("%s is not a part of %s", set, whole)
		}
		set.Add(GTID{origin: whole.(MySQLSet).origins()[0], number: uint64(i + 1)})
	}
	if want := uuid + ":1-100," + uuid + ":night:7"; set.String() != want || !parse(want).Covers(whole) {
		t.Errorf("got %s", set)
	}
}

func TestPlacesAreOrderedByTheNumbersOfTheirFiles(t *testing.T) {
	ordered := []Place{{"db.1.000009", 500}, {"db.1.000010", 4}, {"db.1.999999", 1 << 33}, {"db.1.1000000", 4}}
	for i, a := range ordered {
		for j, b := range ordered {
			if a.Reaches(b) != (i >= j) || a.Reaches(Place{"other.000001", 4}) {
				t.Errorf("%s and %s are out of order", a, b)
			}
		}
	}
}
