package stream

// Rebuilding is the phase of a sink whose topic was reset, until its target is replaced.
const Rebuilding Phase = "rebuilding"
