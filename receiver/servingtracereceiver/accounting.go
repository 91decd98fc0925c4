package servingtracereceiver

import (
	"fmt"
	"path/filepath"
	"slices"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/servingtrace/servingtrace/internal/account"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/format"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/intake"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/source"
)

var (
	unknownFile = &account.Cause{
		Kind:    account.Files,
		Problem: "are of no known kind",
		Advice:  "They were passed over. If one is part of the recording, the result lacks what it holds.",
	}
	// lostFile has no warning of the account's, since FileSkipped logs one with the file's own error.
	lostFile = &account.Cause{Kind: account.Files, Tolerance: 1}
)

// accountForFiles enters every file that was found, and says what those are that are no input. The
// files that usually lie beside a recording are mentioned only if the user named them, or nothing else is there.
func (o *observer) accountForFiles(files *intake.Intake) {
	o.Account("", account.Used(account.Files, float64(files.Inputs)))
	for _, loss := range files.Lost {
		o.FileSkipped(loss.Path, loss.Err)
		o.Account("", lostFile.Entry("", 1))
	}
	var mentioned []*format.Other
	for _, file := range files.Others {
		if file.Kind == nil {
			o.Account("", unknownFile.Entry(filepath.Base(files.Scratch.Shown(file.Path)), 1))
			if file.Named {
				o.FileSkipped(file.Path, fmt.Errorf("%w: its content is of no known kind", source.ErrForeign))
			}
			continue
		}
		o.Account("", account.Ignored(account.Files, 1))
		isWorthSaying := !file.Kind.Expected || files.Inputs == 0
		if file.Named || (isWorthSaying && !slices.Contains(mentioned, file.Kind)) {
			mentioned = append(mentioned, file.Kind)
			o.FileSkipped(file.Path, fmt.Errorf("%w: it is %s%s", source.ErrForeign, file.Kind.What, moreOfKind(files, file)))
		}
	}
}

func moreOfKind(files *intake.Intake, file intake.Other) string {
	count := 0
	for _, other := range files.Others {
		if other.Kind == file.Kind && !other.Named {
			count++
		}
	}
	if file.Named || count == 1 {
		return ""
	}
	return fmt.Sprintf(" (%d such files)", count)
}

// shownPaths is a log's core that gives the user's own paths in place of temporary ones.
type shownPaths struct {
	zapcore.Core
	shown func(string) string
}

func withShownPaths(logger *zap.Logger, shown func(string) string) *zap.Logger {
	return logger.WithOptions(zap.WrapCore(func(core zapcore.Core) zapcore.Core { return shownPaths{core, shown} }))
}

func (c shownPaths) With(fields []zapcore.Field) zapcore.Core {
	return shownPaths{c.Core.With(fields), c.shown}
}

func (c shownPaths) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if c.Enabled(entry.Level) {
		return checked.AddCore(entry, c)
	}
	return checked
}

func (c shownPaths) Write(entry zapcore.Entry, fields []zapcore.Field) error {
	entry.Message = c.shown(entry.Message)
	fields = slices.Clone(fields)
	for i, field := range fields {
		fields[i].String = c.shown(field.String)
		if err, ok := field.Interface.(error); ok && c.shown(err.Error()) != err.Error() {
			fields[i] = zap.String(field.Key, c.shown(err.Error()))
		}
	}
	return c.Core.Write(entry, fields)
}
