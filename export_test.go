package reconq

import "net/http"

// RunShadow lets -shadow be tested on virtual time.
var RunShadow = runShadow

// MonitorOf lets a test on virtual time, which can open no port, read what -listen would serve.
func MonitorOf(app *App) http.Handler { return app.program.monitor.Load() }
