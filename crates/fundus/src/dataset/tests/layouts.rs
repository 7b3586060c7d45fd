use super::*;

struct Set {
    source: &'static str,
    photographs: &'static [&'static str],
    sheets: &'static [(&'static str, &'static str)],
    expected: &'static [&'static str],
}

#[rustfmt::skip]
const PUBLIC: &[Set] = &[
    Set {
        source: "eyepacs",
        photographs: &["train/10_left.jpeg", "test/1_right.jpeg"],
        sheets: &[
            ("trainLabels.csv", "image,level\n10_left,2.0"),
            ("retinopathy_solution.csv", "image,level,Usage\n1_right,0,Public"),
            ("sampleSubmission.csv", "image,level\n10_left,0"),
        ],
        expected: &["test/1_right.jpeg =  (dr) 1 right test", "train/10_left.jpeg = dr/moderate (dr) 10 left train"],
    },
    Set {
        source: "idrid",
        photographs: &["1. Images/a. Training Set/IDRiD_001.jpg", "1. Images/b. Testing Set/IDRiD_001.jpg"],
        sheets: &[
            ("2. Groundtruths/a. Training.csv", "Image name,Retinopathy grade,Risk of macular edema ,,\nIDRiD_001,3,2,,"),
            ("2. Groundtruths/b. Testing.csv", "Image name,Retinopathy grade\nIDRiD_001,4"),
        ],
        expected: &[
            "1. Images/a. Training Set/IDRiD_001.jpg = dr/severe;dme (dr;dme) train",
            "1. Images/b. Testing Set/IDRiD_001.jpg = dr/proliferative (dr) test",
        ],
    },
    Set {
        source: "drishti",
        photographs: &["d_1.png", "d_2.png", "d_3.png"],
        sheets: &[("diagnosis.csv", "Title\n\nMarks\nDrishti-GS File,Patient ID,Marking 1,Marking 2,Marking 3,Marking 4,Additional Expert,Total\n\
                                     d_1',7,-1,-1,1,1,1,\nd_2',7,-1,-1,1,0,-1,\nd_3',8,-1,-1,1,0,1,")],
        expected: &["d_1.png = glaucoma (glaucoma) 7", "d_2.png =  (glaucoma) 7", "d_3.png =  () 8"],
    },
    Set {
        source: "aptos",
        photographs: &["train_images/0a1.png", "test_images/0b2.png"],
        sheets: &[("train.csv", "id_code,diagnosis\n0a1,1"), ("test.csv", "id_code\n0b2"), ("sample_submission.csv", "id_code,diagnosis\n0b2,0")],
        expected: &["train_images/0a1.png = dr/mild (dr)"],
    },
    Set {
        source: "messidor-2",
        photographs: &["IMAGES/a_PP.png", "IMAGES/IM1.JPG"],
        sheets: &[
            ("messidor_data.csv", "image_id,adjudicated_dr_grade,adjudicated_dme,adjudicated_gradable\na_PP.png,2,1,1\nIM1.jpg,,,0"),
            ("messidor-2.csv", "left;right\nIM1.JPG;a_PP.png"),
        ],
        expected: &["IMAGES/a_PP.png = dr/moderate;dme (dr;dme) im1 right", "IMAGES/IM1.JPG =  () im1 left"],
    },
    Set {
        source: "messidor-2",
        photographs: &["a.png"],
        sheets: &[("train.csv", "id_code,diagnosis,adjudicated_dme,adjudicated_gradable\na.png,0,0,1")],
        expected: &["a.png =  (dr;dme)"],
    },
    Set {
        source: "rfmid",
        photographs: &["Training_Set/Training/1.png", "Training_Set/Training/2.png", "Evaluation_Set/Validation/1.png"],
        sheets: &[
            ("Training_Set/RFMiD_Training_Labels.csv", "ID,Disease_Risk,DR,ARMD,MH,MYA,ODC,RP\n1,0,0,0,0,0,0,0\n2,1,0,0,1,0,1,0"),
            ("Evaluation_Set/RFMiD_Validation_Labels.csv", "ID,Disease_Risk,DR,ARMD,MH,MYA,ODC,RP\n1,1,1,1,0,0,1,1"),
        ],
        expected: &[
            "Evaluation_Set/Validation/1.png = dr;amd;other (normal;dr;amd;myopia) validation",
            "Training_Set/Training/1.png = normal (normal;dr;amd;myopia;other) train",
            "Training_Set/Training/2.png =  (normal;dr;amd;myopia) train",
        ],
    },
    Set {
        source: "origa",
        photographs: &["Images/001.jpg", "Images_Cropped/001.jpg", "Masks/001.png"],
        sheets: &[("glaucoma.csv", "Filename,ExpCDR,Eye,Set,Glaucoma\n001.jpg,0.7,OD,A,1")],
        expected: &["Images/001.jpg = glaucoma (glaucoma) right"],
    },
    Set {
        source: "messidor",
        photographs: &["Base11/a.tif", "Base13/20051020_63045_0100_PP.tif"],
        sheets: &[
            ("Base11/Annotation_Base11.csv", "Image name,Retinopathy grade,Risk of macular edema\na.tif,3,0"),
            ("Base13/Annotation Base13.csv", "Image name,Retinopathy grade,Risk of macular edema\n20051020_63045_0100_PP.tif,3,0"),
        ],
        expected: &["Base11/a.tif = dr (dr;dme)", "Base13/20051020_63045_0100_PP.tif =  (dr;dme)"],
    },
    Set {
        source: "ddr",
        photographs: &["DR_grading/train/a.jpg", "DR_grading/valid/b.jpg"],
        sheets: &[("DR_grading/train.txt", "a.jpg 5\n"), ("DR_grading/valid.txt", "b.jpg  4\r\n")],
        expected: &["DR_grading/train/a.jpg =  () train", "DR_grading/valid/b.jpg = dr/proliferative (dr) validation"],
    },
    Set {
        source: "stare",
        photographs: &["im0001.ppm", "im0002.ppm"],
        sheets: &[("all-mg-codes.txt", "im0001\t0\t\tNormal\nim0002\t8 10\tProliferative AND Hypertensive\n")],
        expected: &["im0001.ppm = normal (normal;dr;hypertension;other)", "im0002.ppm = dr/proliferative;hypertension (normal;dr;hypertension;other)"],
    },
    Set {
        source: "jsiec",
        photographs: &["1000images/0.3.DR1/a.JPG", "1000images/10.0.Possible glaucoma/b.JPG", "1000images/7.ERM/c.JPG"],
        sheets: &[],
        expected: &[
            "1000images/0.3.DR1/a.JPG = dr/mild (normal;dr;hypertension;myopia;other)",
            "1000images/10.0.Possible glaucoma/b.JPG =  (normal;dr;hypertension;myopia;other)",
            "1000images/7.ERM/c.JPG = other (normal;dr;hypertension;myopia;other)",
        ],
    },
    Set {
        source: "hrf",
        photographs: &["images/01_dr.JPG", "images/01_h.jpg", "manual1/01_h.tif", "mask/01_h_mask.tif"],
        sheets: &[],
        expected: &["images/01_dr.JPG = dr (normal;dr;glaucoma)", "images/01_h.jpg = normal (normal;dr;glaucoma)"],
    },
    Set {
        source: "refuge",
        photographs: &["Training400/Glaucoma/g1.jpg", "Training400/Non-Glaucoma/n1.jpg", "Masks/Glaucoma/g1.bmp"],
        sheets: &[],
        expected: &["Training400/Glaucoma/g1.jpg = glaucoma (glaucoma)", "Training400/Non-Glaucoma/n1.jpg =  (glaucoma)"],
    },
    Set {
        source: "adam",
        photographs: &["Training400/AMD/A1.jpg", "Training400/Non-AMD/N1.jpg"],
        sheets: &[],
        expected: &["Training400/AMD/A1.jpg = amd (amd)", "Training400/Non-AMD/N1.jpg =  (amd)"],
    },
    Set {
        source: "fives",
        photographs: &["test/Original/1_G.png", "train/Original/1_A.png", "train/Ground truth/1_A.png"],
        sheets: &[],
        expected: &["test/Original/1_G.png = glaucoma (normal;dr;glaucoma;amd) test", "train/Original/1_A.png = amd (normal;dr;glaucoma;amd) train"],
    },
];

#[test]
fn each_public_set_is_recognised_as_downloaded() {
    for set in PUBLIC {
        let folder = Folder::with(set.photographs, set.sheets);
        let read = folder.read(&[""]).unwrap_or_else(|error| panic!("{}: {error}", set.source));
        assert_eq!(read.sources[0].name, set.source);
        assert_eq!(folder.lines(&read.records), set.expected);
    }
}

#[test]
fn a_sheet_of_a_split_set_never_takes_the_other_sides_photograph() {
    let idrid = PUBLIC.iter().find(|set| set.source == "idrid").unwrap();
    let folder = Folder::with(&idrid.photographs[..1], idrid.sheets);
    assert_eq!(folder.read(&[""]).unwrap().missing.len(), 1);
    assert_eq!(folder.read(&[idrid.sheets[0].0]).unwrap().records.len(), 1);
}

#[test]
fn a_sheet_with_its_own_diagnoses_is_no_public_set() {
    for sheet in [
        "Filename,Diagnosis,Eye,Glaucoma\n1_left.jpg,amd,L,0",
        "Image,Label,Eye,Level\n1_left.jpg,amd,L,0",
    ] {
        let folder = Folder::with(&["1_left.jpg"], &[("clinic.csv", sheet)]);
        for data in ["", "clinic.csv"] {
            let set = folder.read(&[data]).unwrap();
            assert_eq!(folder.lines(&set.records), ["1_left.jpg = amd () left"], "{sheet}");
        }
    }
}

#[test]
fn an_odir_eye_is_labelled_by_its_own_keywords() {
    let all = "normal;dr;glaucoma;cataract;amd;hypertension;myopia;other";
    let without_glaucoma = all.replace("glaucoma;", "");
    let cases = [
        ("normal fundus", "normal", all),
        ("lens dust，normal fundus", "normal", all),
        ("lens dust", "", all),
        ("drusen，Normal Fundus", "other", all),
        ("cataract,mild non proliferative retinopathy", "dr/mild;cataract", all),
        ("diabetic retinopathy", "dr", all),
        ("suspected glaucoma", "", &without_glaucoma),
        ("low image quality", "", ""),
        ("low image quality,maculopathy", "other", "other"),
        ("cataract，no glaucoma", "cataract", "cataract"),
    ];
    for (keywords, labels, assessed) in cases {
        let row = format!("7,Male,7_left.jpg,7_right.jpg,\"{keywords}\",glaucoma,0");
        let header = "ID,Patient Sex,Left-Fundus,Right-Fundus,Left-Diagnostic Keywords,Right-Diagnostic Keywords,N";
        let by_patient = format!("{header}\n{row}");
        let by_eye = format!("{header},labels,filename\n{row},['G'],7_left.jpg");
        let photographs = ["preprocessed_images/7_left.jpg", "Training Images/7_left.jpg"];
        let folder =
            Folder::with(&photographs, &[("data.csv", &by_patient), ("full_df.csv", &by_eye)]);
        let set = folder.read(&[""]).unwrap();
        let expected = format!("preprocessed_images/7_left.jpg = {labels} ({assessed}) 7 left");
        assert_eq!(folder.lines(&set.records), [expected]);
        assert_eq!(set.records[0].source_label, keywords);
        assert_eq!(set.records[0].column("sex").as_deref(), Some("Male"));
        assert_eq!(set.unknown.len(), usize::from(keywords.contains("no glaucoma")));
        assert_eq!(
            (set.missing.len(), folder.read(&["full_df.csv"]).unwrap().missing.len()),
            (1, 0)
        );
    }
}

#[test]
fn diaretdb1_asks_for_a_sheet_and_then_takes_it() {
    let folder = Folder::with(&["ddb1_fundusimages/image001.png", "marks/image001.png"], &[]);
    assert!(folder.read(&[""]).unwrap_err().to_string().contains("gives no diagnoses"));
    folder.write("mine.csv", "path,labels\nimage001,dr");
    assert_eq!(
        folder.lines(&folder.read(&[""]).unwrap().records),
        ["ddb1_fundusimages/image001.png = dr ()"]
    );
}

const CLINIC: &str = r#"
name = "clinic"
photograph = "Bild"
patient = "Nr"
[[labels]]
column = "Befund"
values = { normal = "o.B.", "dr/mild" = [1, "leicht"], "glaucoma?" = "V.a. Glaukom", glaucoma = "Glaukom" }
"#;

#[test]
fn a_users_layout_is_taken_as_data_or_from_the_folder() {
    let sheet = ("Befunde.csv", "Nr;Bild;Befund\n4;a;LEICHT\n5;b;V.a. Glaukom\n6;c;");
    let expected =
        ["a.png = dr/mild (normal;dr;glaucoma) 4", "b.png =  (normal;dr) 5", "c.png =  () 6"];
    for (file, data) in [("mine.toml", "mine.toml"), ("layout.toml", ""), ("layout.toml", sheet.0)]
    {
        let folder = Folder::with(&["a.png", "b.png", "c.png"], &[sheet, (file, CLINIC)]);
        assert_eq!(folder.lines(&folder.read(&[data]).unwrap().records), expected);
    }
}

#[test]
fn a_faulty_layout_is_refused_with_its_cause() {
    let cases = [
        (format!("format = 2\nnew_key = 1\n{CLINIC}"), "update fundus"),
        (CLINIC.replace("patient", "pateint"), "unknown field `pateint`"),
        (CLINIC.replace("leicht", "Glaukom"), "two meanings"),
        (CLINIC.replace("photograph = \"Bild\"", ""), "with `photograph`"),
        (CLINIC.to_owned(), "has the columns `Bild`, `Befund`, `Nr`"),
    ];
    for (layout, expected) in cases {
        let folder =
            Folder::with(&["a.png"], &[("layout.toml", &layout), ("s.csv", "Bild,Nr\na,1")]);
        let message = folder.read(&[""]).unwrap_err().to_string();
        assert!(message.contains("layout.toml") && message.contains(expected), "{message}");
    }
}
