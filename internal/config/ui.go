package config

// UI configures the web UI.
type UI struct {
	Enabled      bool    `setting:"enabled,zero"`
	ShowCLIHints bool    `setting:"show_cli_hints,zero"`
	Label        UILabel `setting:"label"`
	Consul       UILink  `setting:"consul"`
	Vault        UILink  `setting:"vault"`
}

// A UILabel tells one cluster's pages from another's. Its colours are any that CSS knows.
type UILabel struct {
	Text            string `setting:"text"`
	BackgroundColor string `setting:"background_color"`
	TextColor       string `setting:"text_color"`
}

// A UILink leads to another program's UI.
type UILink struct {
	URL string `setting:"ui_url" json:"BaseUIURL"`
}
