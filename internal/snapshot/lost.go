package snapshot

import (
	"maps"
	"slices"

	"github.com/gpusql/gpusql/schema/table"
)

// withLostNamed gives a GPU that could not tell its UUID the one that its gpu_index
// has in another snapshot of the same host, unless that GPU is accounted for.
func withLostNamed(schema table.Schema, gpus table.Table, s, other *Snapshot) *Snapshot {
	index, uuid := gpus.Index("gpu_index"), gpus.Index("gpu_uuid")
	own, theirs := s.Tables[gpus.Name].Rows, other.Tables[gpus.Name].Rows
	if s.Host != other.Host || len(own) != len(theirs) { // the numbers may have shifted
		return s
	}
	uuids := map[table.Value]table.Value{}
	for _, row := range theirs {
		if !slices.ContainsFunc(own, func(r table.Row) bool { return r.Values[uuid] == row.Values[uuid] }) {
			uuids[row.Values[index]] = row.Values[uuid]
		}
	}
	named := *s
	named.Tables = maps.Clone(s.Tables)
	for name, recording := range s.Tables {
		t, _ := schema.Table(name)
		if t.Index("gpu_index") != index || t.Index("gpu_uuid") != uuid {
			continue
		}
		recording.Rows = slices.Clone(recording.Rows)
		for i, row := range recording.Rows {
			if row.Values[uuid].Type() == table.Null {
				recording.Rows[i].Values = slices.Clone(row.Values)
				recording.Rows[i].Values[uuid] = uuids[row.Values[index]]
			}
		}
		named.Tables[name] = recording
	}
	return &named
}

// unsound returns the UUIDs of the GPUs whose status is not ok in any of the snapshots.
func unsound(gpus table.Table, snapshots ...*Snapshot) map[string]bool {
	uuids := map[string]bool{}
	for _, s := range snapshots {
		for _, row := range s.Tables[gpus.Name].Rows {
			if uuid := row.Values[gpus.Index("gpu_uuid")]; row.Values[gpus.Index("status")].String() != "ok" &&
				uuid.Type() == table.Text {
				uuids[uuid.String()] = true
			}
		}
	}
	return uuids
}
