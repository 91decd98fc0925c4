package testkit

import "strings"

// RenameRequest replaces a piece of request ids in all rows. The new piece is JSON text.
func RenameRequest(processes []Process, from, to string) []Process {
	for _, p := range processes {
		for i := range p.Rows {
			p.Rows[i].Text = strings.ReplaceAll(p.Rows[i].Text, from, to)
		}
	}
	return processes
}
