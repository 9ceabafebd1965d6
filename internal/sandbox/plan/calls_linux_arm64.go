package plan

// arm64 has only the calls that take a folder descriptor.

func oldRenames() []RenameCall { return nil }

func oldLookups() []LookupCall { return nil }

func oldLinks() []RenameCall { return nil }

func oldChanges() []ChangeCall { return nil }
