//go:build linux

package main

import "github.com/spf13/cobra"

func resumeCommand() *cobra.Command { return &cobra.Command{Use: "resume", Hidden: true} }
