package top

import (
	"strings"
	"testing"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"
	"github.com/stretchr/testify/assert"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/live"
	"github.com/servingtrace/servingtrace/internal/testkit"
)

// inFlight gives each request the length of its id as its start.
func inFlight(ids ...string) live.Update {
	present := &live.Present{Found: true, Now: testkit.At(1000)}
	for _, id := range ids {
		present.InFlight = append(present.InFlight, live.InFlight{ID: id, Tenant: id, Began: testkit.At(float64(len(id)))})
	}
	return live.Update{Present: present}
}

func TestTheCursorStaysOnItsRequest(t *testing.T) {
	var m Model
	down, enter := tea.KeyPressMsg{Code: tea.KeyDown}, tea.KeyPressMsg{Code: tea.KeyEnter}
	for _, message := range []tea.Msg{
		down, enter,
		tea.WindowSizeMsg{Width: 80, Height: 24},
		inFlight("a", "bb", "ccc", "dddd"), down, down, inFlight("bb", "ccc", "dddd"), enter,
	} {
		m.Update(message)
	}
	assert.Contains(t, m.View().Content, "request ccc\n")
	m.Update(inFlight())
	assert.Contains(t, m.View().Content, "no longer in flight")
}

func TestTheScreenFitsAnySizeAndEscapesClientsText(t *testing.T) {
	var m Model
	m.Update(inFlight("a", "\x1b[2J", strings.Repeat("語", 200)))
	for _, size := range []tea.WindowSizeMsg{{Width: 1, Height: 1}, {Width: 30, Height: 14}, {Width: 80, Height: 24}} {
		m.Update(size)
		lines := strings.Split(m.View().Content, "\n")
		assert.Len(t, lines, size.Height)
		for _, line := range lines {
			assert.LessOrEqual(t, ansi.StringWidth(line), size.Width)
		}
	}
	assert.Contains(t, m.View().Content, `\x1b[2J`)
	assert.NotContains(t, m.View().Content, "\x1b[2J")
}
