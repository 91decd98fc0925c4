package requests

import (
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/stored"
)

func (l *queueLedger) snapshot(of process) stored.Ledger {
	return stored.Ledger{
		Host: of.host, PID: of.pid,
		LedgerFacts: stored.LedgerFacts(l.ledgerFacts),
		Limits:      stored.Limits(l.limits),
		Groups:      stored.Each(l.groups, holderTotal.snapshot),
		Requests:    stored.Each(l.requests, holderTotal.snapshot),
	}
}

func restoreLedger(saved *stored.Ledger) *queueLedger {
	return &queueLedger{
		ledgerFacts: ledgerFacts(saved.LedgerFacts),
		limits:      limits(saved.Limits),
		groups:      stored.Each(saved.Groups, restoreHolderTotal),
		requests:    stored.Each(saved.Requests, restoreHolderTotal),
	}
}

func (h holderTotal) snapshot() stored.HolderTotal {
	return stored.HolderTotal{
		Serial: h.Serial, Name: h.Name, Total: h.Total, Inherited: h.Inherited, LastNotable: h.LastNotable,
	}
}

func restoreHolderTotal(saved stored.HolderTotal) holderTotal {
	return holderTotal{
		holder: holder{saved.Serial, saved.Name},
		Total:  saved.Total, Inherited: saved.Inherited, LastNotable: saved.LastNotable,
	}
}
