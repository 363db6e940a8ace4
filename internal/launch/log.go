package launch

import (
	"errors"
	"log/slog"
	"os"
	"strconv"

	"k8s.io/klog/v2"
)

// A logFormat is the value of -log-format.
type logFormat string

func (f *logFormat) String() string { return string(*f) }

func (f *logFormat) Set(value string) error {
	if value != "text" && value != "json" {
		return errors.New("it must be text or json")
	}
	*f = logFormat(value)
	return nil
}

func logsJSON() bool { return ownFlag[*logFormat]("log-format") == "json" }

// startLog makes klog write JSON, if the flags ask for that.
func startLog() {
	if !logsJSON() {
		return
	}
	verbosity, _ := strconv.Atoi(text("v")) // Another package's -v need not be a number.
	klog.SetSlogLogger(slog.New(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: slog.Level(-verbosity)})))
}
