package store

import "github.com/grantworker/grantworker/grants"

// Prune keeps a long preview small. Given the verdicts of the last batch, it
// forgets each receipt whose boundary no later event will name.
func (p *Preview) Prune(verdicts []grants.Verdict, recurs func(i int) bool) {
	for i := range verdicts {
		b := verdicts[i].Boundary
		if !recurs(i) {
			delete(p.plan.Receipts, b)
		} else if r := p.plan.Receipts[b]; r != nil {
			p.plan.Receipts[b] = new(*r) // or it would keep its whole block of receipts alive
		}
	}
}
