package main

import (
	"github.com/ladle-cdc/ladle/internal/monitor"
	"github.com/ladle-cdc/ladle/internal/sqoop"
)

type listenFlag struct {
	Listen string `group:"Process" placeholder:"[HOST:]PORT" help:"Serve a page, /metrics and /healthz there. A port alone is for this machine only."`
}

func (f listenFlag) listenAddress() string { return f.Listen }

// listen starts the server if the command asks for one. A dry run only checks
// the address, which the real run may be holding.
func (a *app) listen() error {
	flag, ok := a.line.selected().(interface{ listenAddress() string })
	if !ok || flag.listenAddress() == "" {
		return nil
	}
	if dryRun := sqoop.FindFlag(a.line.parsed.Flags(), "dry-run"); dryRun != nil && dryRun.Target.Bool() {
		_, err := monitor.ParseAddress(flag.listenAddress())
		return err
	}
	return a.publishers.Listen(flag.listenAddress())
}
