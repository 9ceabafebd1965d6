package load

func checkKeys() []key { return nil }
