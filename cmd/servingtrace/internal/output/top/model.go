package top

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/live"
)

// Warning is a message with a line to show until the next one. It must be safe for a terminal.
type Warning string

// Model is the Bubble Tea model. Send it each live.Update.
type Model struct {
	board         live.Board
	width, height int
	warning       Warning

	// showsFinished is whether rows holds the finished requests, or those in flight.
	showsFinished bool
	rows          []row
	cursor        int
	// opened is the request that is explained, or nil. Its explanation stays once it is final.
	opened      *row
	explanation string
	final       bool
}

// Init implements tea.Model.
func (*Model) Init() tea.Cmd { return nil }

// Update implements tea.Model.
func (m *Model) Update(message tea.Msg) (tea.Model, tea.Cmd) {
	switch message := message.(type) {
	case tea.WindowSizeMsg:
		m.width, m.height = message.Width, message.Height
	case Warning:
		m.warning = message
	case live.Update:
		if m.board.Present != nil && !m.board.Present.Found && message.Present != nil && message.Present.Found {
			m.warning = "" // It said that there is no recording.
		}
		m.board.Apply(message)
		m.refresh()
	case tea.KeyPressMsg:
		return m, m.press(message.String())
	}
	return m, nil
}

func (m *Model) press(key string) tea.Cmd {
	const page = 10
	moves := map[string]int{"up": -1, "k": -1, "down": 1, "j": 1, "pgup": -page, "pgdown": page, "home": -len(m.rows), "end": len(m.rows)}
	switch {
	case key == "q", key == "ctrl+c":
		return tea.Quit
	case m.opened != nil:
		if key == "esc" || key == "enter" {
			m.opened = nil
		}
	case key == "tab":
		m.showsFinished, m.cursor = !m.showsFinished, 0
	case key == "enter" && len(m.rows) > 0:
		m.opened, m.explanation, m.final = new(m.rows[m.cursor]), "", false
	default:
		m.cursor = max(min(m.cursor+moves[key], len(m.rows)-1), 0)
	}
	m.refresh()
	return nil
}

// refresh rebuilds the list. A cursor that has left the top stays on its request.
func (m *Model) refresh() {
	if m.board.Present == nil {
		return
	}
	rows := inFlightRows
	if m.showsFinished {
		rows = finishedRows
	}
	before := m.rows
	m.rows = rows(&m.board)
	if m.cursor > 0 {
		chosen := before[m.cursor]
		if at := slices.IndexFunc(m.rows, func(r row) bool { return r.id == chosen.id && r.began == chosen.began }); at >= 0 {
			m.cursor = at
		}
		m.cursor = max(min(m.cursor, len(m.rows)-1), 0)
	}
	if m.opened != nil && !m.final {
		m.explanation, m.final = m.board.Explain(m.opened.id, m.opened.began)
	}
}

// View implements tea.Model.
func (m *Model) View() tea.View {
	var lines []string
	footer := []string{"q quit"}
	if m.warning != "" {
		footer = []string{string(m.warning), "q quit"}
	}
	keys, room := &footer[len(footer)-1], max(m.height-len(footer), 0)
	switch present := m.board.Present; {
	case present == nil:
		lines = []string{"reading the last minutes…"}
	case !present.Found:
		lines = []string{"waiting for a recording to appear…"}
	case m.opened != nil:
		text := cmp.Or(m.explanation, "It is no longer in flight under that id.")
		lines = strings.Split(ansi.Wrap(text, m.width, ""), "\n")
		*keys = "Esc back   q quit"
	default:
		lines = overview(&m.board)
		lines = append(lines, m.list(room-len(lines))...)
		*keys = "↑↓ choose   Enter explain   Tab in flight or finished   q quit"
	}
	lines = append(lines, make([]string, room)...)[:room]
	lines = append(lines, footer...)
	for i, line := range lines {
		lines[i] = ansi.Truncate(line, m.width, "…")
	}
	view := tea.NewView(strings.Join(lines, "\n"))
	view.AltScreen = true
	return view
}

// list returns the page of the rows that has the cursor, under its headings.
func (m *Model) list(room int) []string {
	lines := []string{"", fmt.Sprintf("%d in flight, the oldest first", len(m.rows)), rowHeading("age", "phase")}
	if m.showsFinished {
		lines = []string{"", fmt.Sprintf("%d finished lately, the slowest first", len(m.rows)), rowHeading("took", "mostly")}
	}
	page := max(room-len(lines), 1)
	first := m.cursor / page * page
	for i := first; i < min(first+page, len(m.rows)); i++ {
		line := m.rows[i].String()
		if i == m.cursor {
			line = ansi.Style{}.Reverse(true).Styled(line)
		}
		lines = append(lines, line)
	}
	return lines
}
