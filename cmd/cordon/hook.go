//go:build linux

package main

import "github.com/spf13/cobra"

func hookCommand() *cobra.Command { return &cobra.Command{Use: "hook", Hidden: true} }
