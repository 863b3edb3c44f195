package scheduler

import (
	"cmp"
	"slices"
	"time"
)

type node struct {
	entry
	// room is the capacity less what is used or held. A reservation can take it below zero.
	room vector
	Node
	capacity, used vector
	// masters is what masters use. They stay until their applications end, unlike other containers.
	masters    vector
	fixed      traits
	containers []*container
	holds      []*hold
	// closedSince is when a deadlock was first seen while the node was closed.
	closedSince time.Time
}

// SetNode adds a node or changes one. Its containers stay, even if they no longer fit.
func (s *Scheduler) SetNode(spec Node) {
	n := s.nodeByID[spec.ID]
	if n == nil {
		s.serial++
		n = &node{entry: entry{serial: s.serial, rank: mix(s.serial)}}
		s.nodeByID[spec.ID] = n
		s.nodes = append(s.nodes, n)
	} else {
		s.withdrawNode(n)
	}
	n.Node, n.capacity = spec, s.dimensions.vector(spec.Capacity)
	n.room = n.capacity.plus(n.used, -1)
	n.fixed = labelTraits(spec.Labels...) | labelTraits(spec.Rack)
	s.nodesByHost[spec.Host] = append(s.nodesByHost[spec.Host], n)
	s.countCapacity(n, +1)
	s.markGrown(n)
	if !n.Closed {
		n.closedSince = time.Time{}
		s.index.insert(n.measure())
	}
}

// RemoveNode forgets a node and releases its containers.
func (s *Scheduler) RemoveNode(id string) {
	n := s.nodeByID[id]
	if n == nil {
		return
	}
	for len(n.containers) > 0 {
		s.Release(n.containers[len(n.containers)-1].id)
	}
	s.withdrawNode(n)
	delete(s.nodeByID, id)
	at, _ := slices.BinarySearchFunc(s.nodes, n, func(a, b *node) int { return cmp.Compare(a.serial, b.serial) })
	s.nodes = slices.Delete(s.nodes, at, at+1)
}

// withdrawNode undoes all that depends on the node's description.
func (s *Scheduler) withdrawNode(n *node) {
	for len(n.holds) > 0 {
		s.dropHold(n.holds[0])
	}
	if !n.Closed {
		s.index.remove(n)
	}
	s.countCapacity(n, -1)
	if s.nodesByHost[n.Host] = without(s.nodesByHost[n.Host], n); len(s.nodesByHost[n.Host]) == 0 {
		delete(s.nodesByHost, n.Host)
	}
}

func (s *Scheduler) countCapacity(n *node, sign int) {
	s.installed.add(n.capacity, sign)
	if n.Closed {
		s.total.add(n.used, sign)
	} else {
		s.total.add(n.capacity, sign)
	}
	s.resized, s.changed = true, true
}

// changeRoom adds times the amount to the node's room and moves it in the index.
func (s *Scheduler) changeRoom(n *node, amount vector, times int) {
	n.room.add(amount, times)
	if times > 0 {
		s.markGrown(n)
	}
	if !n.Closed {
		s.index.remove(n)
		s.index.insert(n.measure())
	}
}

func (s *Scheduler) markGrown(n *node) {
	s.stamp++
	n.own.grewAt = s.stamp
	s.changed = true
}

// measure brings the node's entry up to date. It must not be in the index.
func (n *node) measure() *node {
	n.own.cores, n.own.memory = max(n.room[cores], 0), max(n.room[memory], 0)
	n.own.traits = n.fixed | resourceTraits(n.room)
	n.load = 0
	for d := range firstNamed {
		n.load += 1 - float64(n.room[d])/float64(max(n.capacity[d], 1))
	}
	return n
}

func (n *node) hasLabels(labels []string) bool {
	for _, label := range labels {
		if !slices.Contains(n.Labels, label) {
			return false
		}
	}
	return true
}

// nodesNamed returns the node with an id, or else the nodes on a host.
func (s *Scheduler) nodesNamed(name string) []*node {
	if n := s.nodeByID[name]; n != nil {
		return []*node{n}
	}
	return s.nodesByHost[name]
}

// without removes an element from a list, in place, and keeps the order.
func without[T comparable](list []T, element T) []T {
	if at := slices.Index(list, element); at >= 0 {
		return slices.Delete(list, at, at+1)
	}
	return list
}
