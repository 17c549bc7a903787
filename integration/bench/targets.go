package main

import (
	"fmt"
	"strings"
)

// target is what a route should reach. Besides, every route should stay under mostMB.
type target struct {
	Kind  string  `json:"kind"`
	Limit float64 `json:"limit"`
	Sides int     `json:"sides,omitempty"` // how many times each row is read
	Base  string  `json:"base,omitempty"`  // the route that this one is compared with
	// These are zero where they do not apply.
	CPUShare float64 `json:"cpuShare,omitempty"` // at most so much of the other tool's CPU, or of a core when idle
	OfLeast  float64 `json:"ofLeast,omitempty"`  // at most so many times the time of the server's own client
}

const (
	byFloor      = "floor"      // at most so many times the floor's time
	byPeer       = "peer"       // at least so many times as fast as another tool
	byTime       = "time"       // at most so many seconds
	byCPU        = "cpu"        // at least so many rows for a second of CPU
	byDelay      = "delay"      // at most so many seconds at the 99th percentile
	byByte       = "byte"       // at most so many times the base's cost of a byte
	byGrowth     = "growth"     // at most so many times the base's time, with flat memory
	byMemory     = "memory"     // only mostMB
	byStatements = "statements" // fewer than so many a second

	mostMB     = 256
	flatMemory = 1.25
)

func timesFloor(limit float64) target { return target{Kind: byFloor, Limit: limit} }

func timesAsFast(limit float64) target { return target{Kind: byPeer, Limit: limit} }

func rowsPerCPUSecond(sides int) target { return target{Kind: byCPU, Limit: 1e6, Sides: sides} }

// beyondFloor is the time of a byte that the database does not account for. A route can
// be level with its floor, so this is never less than the time that Ladle's own CPU needs.
func (r result) beyondFloor() float64 {
	return max(r.seconds()-r.floorSeconds(), r.cpu()/float64(r.Cores)) / float64(r.Bytes)
}

// levelWithFloor reports whether the rounds' times overlap with the floor's.
func (r result) levelWithFloor() bool {
	least, _, most := spread(r.Runs, seconds)
	floorLeast, _, floorMost := spread(r.Floors, seconds)
	return least <= floorMost && floorLeast <= most
}

// judge says what a route reached beside its target, and whether that is enough. Without a target it says nothing.
func (r result) judge(all []result) (verdict string) {
	t, met := r.Target, true
	var base result
	if t.Base != "" {
		i := indexOf(all, t.Base)
		if i < 0 || all[i].Runs == nil {
			return "not judged without " + t.Base
		}
		base = all[i]
	}
	switch t.Kind {
	case byFloor:
		verdict, met = fmt.Sprintf("at most %g", t.Limit), r.ratio() <= t.Limit
	case byPeer:
		verdict, met = fmt.Sprintf("%.2f × as fast, at least %g", 1/r.ratio(), t.Limit), 1/r.ratio() >= t.Limit
		if t.Limit == 1 && r.levelWithFloor() {
			return fmt.Sprintf("%.2f × as fast: **level**, within the spread", 1/r.ratio())
		}
	case byMemory:
		if r.peakMB() < mostMB {
			verdict = fmt.Sprintf("under %d MB", mostMB)
		}
	case byStatements:
		rate := median(r.Runs, func(c cost) float64 { return float64(c.Statements) / c.Seconds })
		verdict, met = fmt.Sprintf("%.1f statements a second, under %g", rate, t.Limit), rate < t.Limit
	case byTime:
		verdict, met = fmt.Sprintf("under %g s", t.Limit), r.seconds() < t.Limit
	case byCPU:
		rate := float64(r.Rows*t.Sides) / r.cpu()
		verdict, met = fmt.Sprintf("%.2f million rows read per CPU-second, at least %g", rate/1e6, t.Limit/1e6), rate >= t.Limit
	case byDelay:
		rate := median(r.Runs, func(c cost) float64 { return c.Rate })
		verdict = fmt.Sprintf("median %.3f s; under %g s, at %.0f changes a second", median(r.Runs, func(c cost) float64 { return c.Median }), t.Limit, rate)
		met = r.seconds() < t.Limit && rate >= 0.98*changesPerSecond
	case byByte:
		cpu, wall := r.cpu()/float64(r.Bytes)/(base.cpu()/float64(base.Bytes)), r.beyondFloor()/base.beyondFloor()
		verdict, met = fmt.Sprintf("CPU %.1f ×, time %.1f ×", cpu, wall), max(cpu, wall) <= t.Limit
	case byGrowth:
		wall, memory := r.seconds()/base.seconds(), r.peakMB()/base.peakMB()
		verdict = fmt.Sprintf("time %.1f ×, at most %g; memory %.2f ×, at most %g", wall, t.Limit, memory, flatMemory)
		met = wall <= t.Limit && memory <= flatMemory
	}
	if verdict != "" {
		verdict += outcome(met)
	}
	verdict += r.judgeCPU() + r.judgeLeast()
	if r.peakMB() >= mostMB {
		return strings.TrimPrefix(fmt.Sprintf("%s; under %d MB: **missed**", verdict, mostMB), "; ")
	}
	return verdict
}

func outcome(met bool) string { return map[bool]string{true: ": met", false: ": **missed**"}[met] }

func (r result) judgeCPU() string {
	var whose string
	var whole float64
	switch {
	case r.Target.Kind == byStatements:
		whose, whole = "a core", r.seconds()
	case r.Least != "":
		whole = median(r.Floors, cpuSeconds)
		whose = fmt.Sprintf("%s's %.3g s", r.Floor, whole)
	default:
		return ""
	}
	share := r.cpu() / whole
	verdict := fmt.Sprintf("; CPU %.3g s, %.1f%% of %s", r.cpu(), 100*share, whose)
	if limit := r.Target.CPUShare; limit > 0 {
		verdict += fmt.Sprintf(", at most %g%%", 100*limit) + outcome(share <= limit)
	}
	return verdict
}

func (r result) judgeLeast() string {
	if r.Leasts == nil {
		return ""
	}
	ratio := r.seconds() / median(r.Leasts, seconds)
	verdict := fmt.Sprintf("; %.2f × %s, which took %s s", ratio, r.Least, withRange(r.Leasts))
	if limit := r.Target.OfLeast; limit > 0 {
		verdict += fmt.Sprintf(", at most %g", limit) + outcome(ratio <= limit)
	}
	return verdict
}
