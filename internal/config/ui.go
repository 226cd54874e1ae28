package config

// UI configures the web UI.
type UI struct {
	// Serves the web UI at /ui. Under the name consul it is off, except with -dev.
	Enabled bool `setting:"enabled,zero"`
	// Has commands print the address of their page in the UI.
	ShowCLIHints bool    `setting:"show_cli_hints,zero"`
	Label        UILabel `setting:"label"`
	Consul       UILink  `setting:"consul"`
	Vault        UILink  `setting:"vault"`
}

// A UILabel tells one cluster's pages from another's. Its colours are any that CSS knows.
type UILabel struct {
	// A label at the top of every page.
	Text string `setting:"text"`
	// The label's colour.
	BackgroundColor string `setting:"background_color"`
	// The colour of its text.
	TextColor string `setting:"text_color"`
}

// A UILink leads to another program's UI.
type UILink struct {
	// The address of that program's UI, which pages link to.
	URL string `setting:"ui_url" json:"BaseUIURL"`
}
