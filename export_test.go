package reconq

// RunShadow lets -shadow be tested on virtual time.
var RunShadow = runShadow
