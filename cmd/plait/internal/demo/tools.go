package demo

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/worker"
)

// company is the data set.
type company struct {
	Orders     []order     `json:"orders"`
	Items      []item      `json:"items"`
	Warehouses []warehouse `json:"warehouses"`
	Routes     []route     `json:"routes"`
	Alerts     []alert     `json:"alerts"`
}

type order struct {
	ID       string `json:"id"`
	Item     string `json:"item"`
	Quantity int    `json:"quantity"`
	City     string `json:"city"`
	DueDays  int    `json:"due_days"`
}

type item struct {
	Name string  `json:"name"`
	KG   float64 `json:"kg"`
}

type warehouse struct {
	City  string         `json:"city"`
	Stock map[string]int `json:"stock"`
}

type route struct {
	From     string   `json:"from"`
	To       string   `json:"to"`
	Via      []string `json:"via"`
	Days     int      `json:"days"`
	BaseEUR  float64  `json:"base_eur"`
	EURPerKG float64  `json:"eur_per_kg"`
}

type alert struct {
	Place     string `json:"place"`
	Cause     string `json:"cause"`
	DelayDays int    `json:"delay_days"`
}

type holding struct {
	City  string `json:"city"`
	Units int    `json:"units"`
}

type quote struct {
	From string  `json:"from"`
	EUR  float64 `json:"eur"`
	Days int     `json:"days"`
}

// The tools' parameters.
type (
	byID struct {
		ID string `json:"id"`
	}
	byName struct {
		Name string `json:"name"`
	}
	stockQuery struct {
		City string `json:"city"`
		Item string `json:"item"`
	}
	journey struct {
		From string `json:"from"`
		To   string `json:"to"`
	}
	shipment struct {
		From string  `json:"from"`
		To   string  `json:"to"`
		KG   float64 `json:"kg"`
	}
)

func (c *company) tools() []plait.Tool {
	return []plait.Tool{
		worker.NewTool("order", "An order's item, quantity, destination and days left.", plait.EffectRead, c.order),
		worker.NewTool("warehouses", "The cities that have a warehouse.", plait.EffectRead, c.warehouses),
		worker.NewTool("alerts", "The places where freight is delayed today.", plait.EffectRead, c.alerts),
		worker.NewTool("item", "An item's weight.", plait.EffectRead, c.item),
		worker.NewTool("stock", "How many of an item a warehouse holds.", plait.EffectRead, c.stock),
		worker.NewTool("quote", "The price and usual days of a shipment.", plait.EffectRead, c.quote),
		worker.NewTool("route", "The places that a shipment passes through.", plait.EffectRead, c.route),
	}
}

// remote is a tool that takes as long as a service across a network might.
type remote struct {
	plait.Tool
	delay time.Duration
}

func (r remote) Call(ctx context.Context, arguments json.RawMessage) (json.RawMessage, error) {
	if err := pause(ctx, r.delay); err != nil {
		return nil, err
	}
	return r.Tool.Call(ctx, arguments)
}

func find[T any](list []T, what string, matches func(T) bool) (found T, err error) {
	i := slices.IndexFunc(list, matches)
	if i < 0 {
		return found, fmt.Errorf("there is no %s", what)
	}
	return list[i], nil
}

func (c *company) order(_ context.Context, in byID) (order, error) {
	return find(c.Orders, "order "+in.ID, func(o order) bool { return o.ID == in.ID })
}

func (c *company) warehouses(context.Context, struct{}) ([]string, error) {
	cities := make([]string, len(c.Warehouses))
	for i, w := range c.Warehouses {
		cities[i] = w.City
	}
	return cities, nil
}

func (c *company) alerts(context.Context, struct{}) ([]alert, error) {
	return append([]alert{}, c.Alerts...), nil
}

func (c *company) item(_ context.Context, in byName) (item, error) {
	return find(c.Items, "item "+in.Name, func(i item) bool { return i.Name == in.Name })
}

func (c *company) stock(_ context.Context, in stockQuery) (holding, error) {
	w, err := find(c.Warehouses, "warehouse in "+in.City, func(w warehouse) bool { return w.City == in.City })
	return holding{City: w.City, Units: w.Stock[in.Item]}, err
}

func (c *company) findRoute(from, to string) (route, error) {
	return find(c.Routes, "route from "+from+" to "+to, func(r route) bool { return r.From == from && r.To == to })
}

func (c *company) quote(_ context.Context, in shipment) (quote, error) {
	r, err := c.findRoute(in.From, in.To)
	return quote{From: r.From, EUR: math.Round(r.BaseEUR + r.EURPerKG*in.KG), Days: r.Days}, err
}

// itinerary is where a shipment from a warehouse passes.
type itinerary struct {
	From string   `json:"from"`
	Via  []string `json:"via"`
}

func (c *company) route(_ context.Context, in journey) (itinerary, error) {
	r, err := c.findRoute(in.From, in.To)
	return itinerary{From: r.From, Via: r.Via}, err
}
