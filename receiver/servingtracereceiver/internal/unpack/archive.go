package unpack

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
)

// maxMembers bounds the files of one archive, which take room even if they are empty.
const maxMembers = 100_000

func isZip(head []byte) bool { return bytes.HasPrefix(head, []byte("PK\x03\x04")) }

func isTar(head []byte) bool {
	const magicAt = 257
	return len(head) > magicAt && bytes.HasPrefix(head[magicAt:], []byte("ustar"))
}

// IsArchive reports whether content that begins with head is a tar or zip archive.
func IsArchive(head []byte) bool { return isZip(head) || isTar(head) }

// Extraction says where an archive's files go.
type Extraction struct {
	Scratch *Scratch
	// Folder is one of the scratch folder's.
	Folder string
	// Needed says whether all of a file is needed. Of any other only the head is written.
	Needed func(name string, head []byte) bool
	// Lost is told of a file that could not be unpacked.
	Lost func(name string, err error)
}

// Extract writes an archive's regular files, and no links. After an error those before it are there.
func (e Extraction) Extract(ctx context.Context, archive *File) error {
	if head, _ := archive.Peek(HeadSize); isZip(head) {
		return e.extractZip(ctx, archive)
	}
	members := tar.NewReader(archive)
	for range maxMembers {
		header, err := members.Next()
		if errors.Is(err, io.EOF) {
			_, err = io.Copy(io.Discard, archive) // The compression's checksum comes last.
			return err
		}
		if err == nil && header.FileInfo().Mode().IsRegular() && header.Typeflag != tar.TypeLink {
			err = e.writeTarMember(ctx, header, members, archive.Allowance)
		}
		if errors.Is(err, io.ErrUnexpectedEOF) {
			return errCutShort
		} else if err != nil {
			return err
		}
	}
	return errTooMany
}

var errTooMany = fmt.Errorf("it holds more than %d files; unpack the recording from it", maxMembers)

func (e Extraction) writeTarMember(ctx context.Context, header *tar.Header, content io.Reader, allowance *Allowance) error {
	if header.Typeflag == tar.TypeXGlobalHeader {
		return nil
	}
	// The holes of a sparse file are not in the stream that the allowance counts.
	if header.Typeflag == tar.TypeGNUSparse || hasSparseRecord(header) {
		content = allowance.Limit(ctx, content)
	}
	return e.write(header.Name, content)
}

func hasSparseRecord(header *tar.Header) bool {
	for key := range header.PAXRecords {
		if strings.HasPrefix(key, "GNU.sparse.") {
			return true
		}
	}
	return false
}

func (e Extraction) extractZip(ctx context.Context, archive *File) error {
	path := archive.file.Name()
	if archive.Compressed {
		// A zip archive is read from its end, which a stream does not allow.
		path = filepath.Join(e.Folder, ".zip")
		if err := e.Scratch.Write(path, archive); err != nil {
			return err
		}
	}
	members, err := zip.OpenReader(path)
	if err != nil {
		return fmt.Errorf("it is cut short or damaged: %w", err)
	}
	defer members.Close()
	if len(members.File) > maxMembers {
		return errTooMany
	}
	for _, member := range members.File {
		if !member.Mode().IsRegular() || strings.HasSuffix(member.Name, `\`) {
			continue
		}
		err := e.writeZipMember(ctx, member, archive.Allowance)
		if errors.Is(err, ErrTooLarge) || ctx.Err() != nil {
			return err
		} else if err != nil {
			e.Lost(member.Name, err)
		}
	}
	return nil
}

func (e Extraction) writeZipMember(ctx context.Context, member *zip.File, allowance *Allowance) error {
	const encrypted = 1
	if member.Flags&encrypted != 0 {
		return errors.New("it is encrypted; unpack it first")
	}
	content, err := member.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	// Some Windows tools write their own separator.
	return e.write(strings.ReplaceAll(member.Name, `\`, "/"), allowance.Limit(ctx, content))
}

func (e Extraction) write(name string, content io.Reader) error {
	local := filepath.FromSlash(strings.TrimLeft(name, "/"))
	if !filepath.IsLocal(local) {
		e.Lost(name, errors.New("its path leads out of the archive"))
		return nil
	}
	buffered := bufio.NewReaderSize(&stickyReader{source: content}, HeadSize)
	content = buffered
	if head, _ := buffered.Peek(HeadSize); !e.Needed(local, head) {
		content = io.LimitReader(buffered, HeadSize)
	}
	return e.Scratch.Write(filepath.Join(e.Folder, local), content)
}
