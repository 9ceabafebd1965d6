package load

func alertsKeys() []key { return nil }
