//go:build linux

package main

import "github.com/spf13/cobra"

func incidentCommand() *cobra.Command { return &cobra.Command{Use: "incident", Hidden: true} }
