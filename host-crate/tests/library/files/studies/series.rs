//! Finding a series among the files of a study.

use super::*;

fn report() -> Dataset {
    let dose_report = item().text(SOP_CLASS_UID, "1.2.840.10008.5.1.4.1.1.88.67");
    dose_report.text(MODALITY, "SR").in_series(9)
}

fn localizer() -> Dataset {
    (slice(7).text(IMAGE_TYPE, r"ORIGINAL\PRIMARY\LOCALIZER"))
        .numbers(IMAGE_ORIENTATION_PATIENT, r"1\0\0\0\0\-1")
}

/// Series 2 of three slices, series 5 of two, and a report.
fn study_files() -> Vec<(String, Vec<u8>)> {
    let first = (0..3).map(|index| (format!("P/A/IM{index}"), slice(index)));
    let second = (0..2).map(|index| (format!("P/B/DEEP/IM{index}"), slice(index).in_series(5)));
    let files = first.chain(second).chain([("P/SR".into(), report())]);
    files.map(|(name, file)| (name, file.bytes())).collect()
}

fn unpacked(files: Vec<(String, Vec<u8>)>) -> Folder {
    let folder = Folder::new();
    for (name, bytes) in files {
        fs::create_dir_all(folder.path(&name).parent().unwrap()).unwrap();
        folder.put(&name, bytes);
    }
    folder
}

fn index(names: impl IntoIterator<Item = String>) -> Vec<u8> {
    let records =
        names.into_iter().map(|it| item().text(REFERENCED_FILE_ID, it.replace('/', "\\")));
    let index = item().text(MEDIA_STORAGE_SOP_CLASS_UID, "1.2.840.10008.1.3.10");
    let records = item().items(DIRECTORY_RECORD_SEQUENCE, records);
    [index.file(EXPLICIT), records.bare(EXPLICIT)].concat()
}

#[test]
fn a_file_may_have_any_name() {
    for name in ["1.2.840.1", "IM0001", "a.DCM", "a.img", "a.nii", "a.zip", ".hidden"] {
        assert_ramp(&read(name, slice(0).bytes()), &[6, 4, 1]);
    }
    assert_refused("notes", "three slices", "not in a known format");
    assert_refused("a", report().bytes(), "no image");
}

#[test]
fn a_series_is_chosen_in_folders_a_zip_or_a_dicomdir() {
    let (folder, zipped) = (unpacked(study_files()), Folder::new());
    folder.put("DICOMDIR", index(study_files().into_iter().map(|(name, _)| name)));
    zipped.put("study", zip(study_files()));
    for path in [folder.path(""), folder.path("DICOMDIR"), zipped.path("study")] {
        assert_ramp(&io::read_series(&path, "2").unwrap(), &[6, 4, 3]);
        assert_ramp(&io::read_series(&path, "2.25.5").unwrap(), &[6, 4, 2]);
        assert_ramp(&io::read_series(format!("{}:5", path.display()), "2").unwrap(), &[6, 4, 2]);

        let study = io::study(&path).unwrap();
        let [first, second, third] = &study.series[..] else { panic!("{study}") };
        assert_eq!((first.number, &*first.description, first.files), (Some(2), "Series 2", 3));
        assert_eq!(second.grid.as_ref().unwrap().geometry().unwrap().spacing(), [0.75, 0.5, 2.5]);
        assert!(third.modality == "SR" && third.grid.is_err() && study.warnings.is_empty());

        for (result, cause) in [
            (io::read(&path), "mixes 2 DICOM series"),
            (io::read_series(&path, "3"), "no series \"3\""),
            (io::read_series(&path, "9"), "holds no image"),
        ] {
            let message = result.unwrap_err().to_string();
            assert!(message.contains(cause) && message.ends_with(&study.to_string()), "{message}");
        }
    }
}

#[test]
fn two_series_with_one_number_are_told_apart_by_uid() {
    let folder = plain_series();
    folder.put("d", slice(0).text(SERIES_INSTANCE_UID, "2.25.77").bytes());
    folder.assert_refuses(":2", "choose one by its UID");
    assert_ramp(&folder.read(":2.25.77"), &[6, 4, 1]);
}

#[test]
fn a_dicomdir_says_which_files_belong_and_which_are_missing() {
    let on_disc = |(name, bytes): (String, _)| (name.to_lowercase() + ".;1", bytes);
    let folder = unpacked(study_files().into_iter().map(on_disc).collect());
    folder.put("DICOMDIR", index((0..4).map(|index| format!("P/A/IM{index}"))));
    for name in ["DICOMDIR", ":2"] {
        let array = folder.read(name);
        assert_eq!(values(&array), ramp(72));
        assert_warns(&array, "1 of the files that the DICOMDIR lists");
    }
}

#[test]
fn what_is_not_a_slice_is_passed_over_and_counted() {
    let screenshot = (slice(8).text(SOP_CLASS_UID, "1.2.840.10008.5.1.4.1.1.7"))
        .without(&[IMAGE_POSITION_PATIENT])
        .text(PHOTOMETRIC_INTERPRETATION, "RGB");
    let one_frame = screenshot.clone().numbers(NUMBER_OF_FRAMES, 1).in_series(501);
    let unmarked = localizer().text(IMAGE_TYPE, r"DERIVED\SECONDARY\PROJECTION IMAGE");
    let renumbered = slice(1).text(SOP_INSTANCE_UID, "2.25.9").numbers(INSTANCE_NUMBER, 9);
    for (name, file, kind) in [
        ("README", b"three slices".into(), "1 hidden or not DICOM"),
        ("empty", vec![], "1 hidden or not DICOM"),
        ("._a.dcm", vec![0, 5, 22, 7], "1 hidden or not DICOM"),
        ("report", report().bytes(), "1 with no image"),
        ("scout", localizer().bytes(), "1 with a localizer"),
        ("scout", localizer().in_series(1).bytes(), "1 with a localizer"),
        ("0", unmarked.bytes(), "1 with a localizer"),
        ("scout", unmarked.bytes(), "1 with a localizer"),
        ("doses", one_frame.bytes(), "1 with a localizer or a screenshot"),
        ("doses", screenshot.in_series(999).bytes(), "1 with a localizer or a screenshot"),
        ("c (1)", slice(1).file(DEFLATED), "1 with a copy"),
        ("c (1)", renumbered.bytes(), "1 with a copy"),
    ] {
        let array = plain_series().put(name, file).read("");
        assert_eq!(values(&array), ramp(72), "{name}");
        assert_warns(&array, &format!("1 file is passed over: {kind}"));
    }
    assert_eq!(read("scout", localizer().bytes()).grid().shape(), [6, 4, 1]);
}

#[test]
fn a_series_that_was_copied_whole_is_one_volume_but_an_altered_copy_is_refused() {
    let folder = plain_series();
    for index in 0..3 {
        folder.put(&format!("copy {index}"), slice(index).bytes());
    }
    assert_eq!(values(&folder.read("")), ramp(72));
    for altered in [slice(1).pixels([0; 24]), slice(1).numbers(RESCALE_SLOPE, 2)] {
        folder.put("copy 1", altered.bytes()).assert_refuses("", "same position");
    }
}

#[test]
fn an_end_slice_is_never_lost() {
    for syntax in [IMPLICIT, EXPLICIT] {
        assert_ramp(&plain_series().put("a", slice(2).bare(syntax)).read(""), &[6, 4, 3]);
    }
    let (folder, last) = (plain_series(), slice(2).bytes());
    for len in 0..last.len() {
        fs::remove_file(folder.path("a")).unwrap();
        match io::read(folder.put("a", &last[..len]).path("")) {
            Ok(array) if len < 132 => assert_warns(&array, "1 file is passed over"),
            result => assert!(result.unwrap_err().to_string().contains("\"a\": "), "at {len}"),
        }
    }
}

#[test]
fn damage_in_one_series_leaves_another_readable() {
    // Before and after the file says which series it belongs to.
    for len in [200, slice(0).bytes().len() - 2] {
        let mut files = study_files();
        files[3].1.truncate(len);
        let folder = unpacked(files);
        assert_eq!(values(&folder.read(":2")), ramp(72));
        folder.assert_refuses(":5", ": \"IM0\": is cut short");
        let study = io::study(folder.path("")).unwrap();
        assert!(!format!("{study} {:?}", study.warnings).contains("P/"), "{study}");
    }
}

#[test]
fn a_description_is_in_its_files_character_set() {
    for (set, bytes) in
        [("ISO_IR 100", &b"Sch\xe4del\x1b[2J"[..]), ("ISO_IR 192", "Schädel".as_bytes())]
    {
        let file = slice(0).text(SPECIFIC_CHARACTER_SET, set);
        let folder = Folder::new();
        folder.put("a", file.plain(SERIES_DESCRIPTION, "LO", 1, bytes.into()).bytes());
        assert_eq!(io::study(folder.path("a")).unwrap().series[0].description, "Schädel");
    }
}

#[test]
#[cfg(unix)]
fn a_link_back_to_a_folder_is_not_followed_twice() {
    let folder = plain_series();
    std::os::unix::fs::symlink(".", folder.path("loop")).unwrap();
    assert_ramp(&folder.read(""), &[6, 4, 3]);
}
