package api

func DefaultSocketPath() string { panic("a stand-in") }
