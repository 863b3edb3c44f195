// Package shuffle serves map outputs on behalf of executors, which can then leave or die while
// their outputs stay. Files are kept until their application ends, across restarts of the
// node manager, and only a holder of the application attempt's secret can read them.
package shuffle
