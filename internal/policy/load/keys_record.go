package load

func recordKeys() []key { return nil }
