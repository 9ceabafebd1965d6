//go:build linux

package main

import "github.com/spf13/cobra"

func killCommand() *cobra.Command { return &cobra.Command{Use: "kill", Hidden: true} }
