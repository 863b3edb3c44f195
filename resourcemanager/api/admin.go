package api

// The roles of a [Target].
const (
	ManagerTarget = "manager"
	NodeTarget    = "node"
	DriverTarget  = "driver"
)

// Role is "admin", "monitor" or "user", as the user's token says.
func (u *User) Role() string {
	switch {
	case u.GetAdmin():
		return "admin"
	case u.GetMonitor():
		return "monitor"
	}
	return "user"
}
