package page

import (
	_ "embed"
	"html/template"
	"io"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/predict"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/tune"
)

//go:embed assets/tuning.html
var tuningLayout string

// Tuning is all that tune's page says.
type Tuning struct {
	// Title names the input.
	Title  string
	Model  *predict.Model
	Goal   tune.Goal
	Result tune.Result
	// Current and Best are the curves of those candidates.
	Current, Best []tune.Point
}

// WriteTuning writes tune's page.
func WriteTuning(out io.Writer, content Tuning) error {
	layout, err := template.New("tuning").Parse(tuningLayout)
	if err != nil {
		return err
	}
	type curve struct {
		Name   string       `json:"name"`
		Points []tune.Point `json:"points"`
	}
	curves := []curve{{content.Result.Current.Name(), content.Current}}
	if !content.Result.Best.IsRecorded() {
		curves = append(curves, curve{content.Result.Best.Name(), content.Best})
	}
	charts := map[string]any{"curves": curves, "slo": content.Goal.SLO, "share": content.Goal.Share}
	return layout.Execute(out, withFrame(content, charts, asset("common.js", "tuning.js")))
}
